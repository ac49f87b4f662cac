// Max and average pooling, by windows or to an output size.
#include "graph/ops/operators.hpp"
#include "graph/ops/window_layer.hpp"

namespace convops::graph {
namespace {

Results read_pool(NodeReader& node) {
    const WindowLayer layer(node, parse_name<Op>(node.op(), "op"));
    node.fields.demand(layer.desc.is_adaptive() ? "output_size" : "kernel");
    if (layer.desc.is_max_pool()) node.require_float_or_int8();
    return add_layer(node, layer, {node.input()}, {node.dtype(0)});
}

}  // namespace

OpTable operators::pool() {
    return {
        {"max_pool", window_keys({"ceil_mode", "short_input"}), 1, 1, read_pool, kTakesIntegers},
        {"avg_pool", window_keys({"ceil_mode", "short_input", "count_include_pad", "divisor"}), 1,
         1, read_pool},
        {"adaptive_max_pool", {"output_size"}, 1, 1, read_pool, kTakesIntegers},
        {"adaptive_avg_pool", {"output_size"}, 1, 1, read_pool},
    };
}

}  // namespace convops::graph
