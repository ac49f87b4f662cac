// A graph needs its tensors aligned to their elements, and its outputs apart from all else. ONNX
// Runtime promises neither: it maps external data wherever it lies in the file, and a caller may
// bind one buffer as both an input and an output.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace convops::onnx {

// Addresses for a graph's tensors: their own, or else those of copies.
class Buffers {
public:
    explicit Buffers(size_t tensor_count);

    // Each takes a dense tensor with elements of this type.
    void add_input(const void* data, size_t bytes, int32_t dtype);
    void add_output(void* data, size_t bytes, int32_t dtype);

    // In the order in which the tensors were added.
    std::span<void* const> addresses() const { return addresses_; }

    // Moves the outputs that were written to copies to where they belong.
    void deliver_outputs() const;

private:
    struct Copy {
        std::vector<std::byte> bytes;
        void* destination;  // null for an input
    };

    bool overlaps_earlier(const void* data, size_t bytes) const;
    void add(void* data, size_t bytes);

    std::vector<void*> addresses_;
    std::vector<size_t> sizes_;  // in bytes
    std::vector<Copy> copies_;
};

}  // namespace convops::onnx
