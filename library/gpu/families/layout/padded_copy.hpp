// A dense copy of an operand in the workspace, with its channels innermost, made in one pass from
// any strides. Zeros fill the channels up to whole vectors, and the other axes may gain padding
// that repeats their elements.
#pragma once

#include "gpu/families/direct.hpp"
#include "gpu/params/pad.hpp"

namespace convops::gpu {

class PaddedCopy {
public:
    // Of the source, and the positions that the copy has before and after it.
    struct Dimension {
        int64_t size;
        int64_t stride;
        int64_t pad = 0;
        int64_t pad_end = 0;

        // With all the padding that the axis's windows reach.
        static Dimension along(const Axis& axis, int64_t stride = 0) {
            return {axis.in, stride, axis.pad, std::max<int64_t>(axis.overhang(), 0)};
        }

        int64_t padded_size() const { return pad + size + pad_end; }
    };

    using Dimensions = std::array<Dimension, 5>;  // in the order of the copy, outermost first

    PaddedCopy(const Dimensions& outer, Dimension channels, DType dtype, int64_t vector)
        : outer_(outer), channels_(channels), element_bytes_(size_of(dtype)), vector_(vector) {}

    // Of the problem's x, channels-last, with all the padding that its windows reach.
    static PaddedCopy with_repeats(const Request& request);

    int64_t channels() const { return round_up(channels_.size, vector_); }
    int64_t bytes() const { return elements() * element_bytes_; }
    int64_t threads() const { return elements() / vector_; }
    double seconds(const GpuHardware& gpu) const;

    // From that buffer to the start of the workspace. Each element, but not the padding, is XORed
    // with `flip`. A null buffer stands for zeros.
    void list(void* Buffers::* buffer, const Launches& launches, uint8_t flip = 0) const;

private:
    int64_t elements() const;

    Dimensions outer_;
    Dimension channels_;
    int64_t element_bytes_;
    int64_t vector_;
    Padding padding_ = Padding::kZeros;
    bool reads_vectors_ = false;
};

}  // namespace convops::gpu
