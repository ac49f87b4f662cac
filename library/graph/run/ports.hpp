// The inputs and outputs of a graph plan: their shapes and strides, and the checks of a run.
#pragma once

#include "core/problem/tensor.hpp"
#include "graph/ir/network.hpp"

namespace convops::graph {

// What a caller says of one tensor; see convops_tensor_desc.
struct TensorDesc {
    std::string name;
    DType dtype = DType::kDefault;
    Layout layout = Layout::kDefault;
    std::optional<Shape> dims{};
    std::optional<Shape> strides{};
    const void* data = nullptr;  // on the host; of an input that is verified

    TensorView view(const Shape& shape, DType fallback) const;
};

class Ports {
public:
    // Gives the network's inputs their sizes, and infers all other shapes.
    Ports(Network& network, std::span<const TensorDesc> given);

    // The inputs, then the outputs. The buffer of view i is i.
    std::span<const TensorView> views() const { return views_; }
    const std::string& name(size_t i) const { return names_[i]; }
    size_t input_count() const { return input_count_; }

    // Each buffer must be aligned to its element and to `alignment`.
    void check(std::span<void* const> buffers, int64_t alignment, const void* workspace,
               int64_t workspace_bytes) const;

private:
    void add(const std::string& name, TensorView view);
    void check_apart(size_t written, size_t other, std::span<void* const> buffers) const;

    size_t input_count_;
    std::vector<std::string> names_;
    std::vector<TensorView> views_;
    std::vector<Range> spans_;
};

}  // namespace convops::graph
