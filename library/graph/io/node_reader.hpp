// What an operator's `read` works with: one node of the JSON in, nodes of the network out.
#pragma once

#include "core/problem/json_fields.hpp"
#include "graph/ir/node_builder.hpp"
#include "graph/ir/size_list.hpp"

namespace convops::graph {

// The most inputs, or outputs, of a node; and of a graph, together.
inline constexpr size_t kMaxPorts = 1024;

// Each function fails with a message that names the key or the input.
class NodeReader final : public NodeBuilder {
public:
    using FindTensor = std::function<ValueId(const Json& name)>;

    NodeReader(Network& network, Node& written, const Fields& given, size_t output_count,
               FindTensor find_tensor)
        : NodeBuilder(network, written, network.nodes),
          fields(given),
          written_(written),
          output_count_(output_count),
          find_tensor_(std::move(find_tensor)) {}

    const Fields& fields;

    std::string_view op() const { return node().op; }
    size_t output_count() const { return output_count_; }

    // A list of at most kMaxRank numbers.
    Shape list(const char* key) const;

    // The same, whose elements may be expressions. The tensors that they measure become inputs.
    SizeList sizes(const char* key);

    // One of those for all of the first input's spatial axes, or one for each.
    SizeList spatial_sizes(const char* key);

    // These count axes from the first, in a tensor of the first input's rank unless one is given.
    int64_t axis(int64_t fallback) const;
    Shape axes() const { return axes(rank()); }
    Shape axes(int64_t of_rank) const;  // in their order, and distinct
    Shape sorted_axes() const { return sorted_axes(rank()); }
    Shape sorted_axes(int64_t of_rank) const;

    float epsilon() const;

    // The default for one of the graph's floats.
    DType dtype(size_t input) const { return has(input) ? value(input).storage.dtype : DType{}; }
    const char* dtype_name(size_t input) const;

    void require_float(size_t input) const;
    void require_floats() const;

    // For a node that moves the elements of its first input, which may be 8-bit.
    void require_float_or_int8() const;

    // For a layer, whose first `inputs` must be all the graph's floats, or all f64. Returns which.
    Storage require_floats_or_f64(size_t inputs = kAllInputs) const;

    // Checks an optional input against its tensor's dtype. Numbers become integers of that type.
    void read_zero_point(size_t input, DType wanted, const char* what);

    // Marks a result as one that folds into a constant.
    void mark_derived(ValueId value) { mutable_network().values[value].is_derived = true; }

private:
    SizeExpression read_size(const Json& size, const char* key);

    Node& written_;
    size_t output_count_;
    FindTensor find_tensor_;
};

}  // namespace convops::graph
