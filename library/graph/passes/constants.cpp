// The passes on constants.
#include "graph/passes/passes.hpp"
#include "graph/run/weights.hpp"

namespace convops::graph {

void reshape_constants(Network& network) {
    std::erase_if(network.nodes, [&](const Node& node) {
        const Value& x = network.values[node.inputs[0]];
        if (!x.constant || node.inputs.size() > 1 || !node.operation->traits().keeps_order ||
            std::ranges::count(network.outputs, node.output, &Port::value) > 0) {
            return false;
        }
        network.values[node.output].constant = x.constant;
        return true;
    });
}

void transpose_matmul_weights(Network& network) {
    Editor editor(network);
    for (Node& node : network.nodes) {
        const Layer* layer = node.operation->as_layer();
        if (!layer || !layer->has_weights_in_out) continue;
        edit_layer(node).has_weights_in_out = false;
        const Value& weights = network.values[node.inputs[kLayerWeights]];
        const DType dtype = weights.integers ? weights.storage.dtype : DType::kF32;
        const TensorView view =
            TensorView::dense(weights.shape, row_major(2), dtype).transposed({1, 0});
        const ValueId transposed =
            weights.integers
                ? network.add_integers(view.dims,
                                       to_integer_constant({view, weights.integers->data()}), dtype)
                : network.add_constant(view.dims, to_constant({view, weights.constant->data()}));
        editor.set_input(node, kLayerWeights, transposed);
    }
    editor.finish();
}

void hand_over_weights(Network& network) {
    Editor editor(network);
    for (Node& node : network.nodes) {
        const Layer* layer = node.operation->as_layer();
        if (!layer || !layer->desc.is_conv()) continue;
        const Value weights = network.values[node.inputs[kLayerWeights]];
        if (!weights.is_constant()) continue;
        edit_layer(node).weights =
            weights.integers ? std::make_shared<Weights>(weights.integers, weights.storage.dtype)
                             : std::make_shared<Weights>(weights.constant, network.dtype);
        editor.set_input(node, kLayerWeights, network.add_value({weights.name, weights.shape}));
    }
    editor.finish();
}

// Every plan copies the network and walks its values, most of which folding has left unused.
void drop_unused_values(Network& network) {
    std::vector<Value> kept;
    std::vector<ValueId> new_ids(network.values.size(), kAbsent);
    const auto keep = [&](ValueId& id) {
        if (id == kAbsent) return;
        if (new_ids[id] == kAbsent) {
            new_ids[id] = static_cast<ValueId>(kept.size());
            kept.push_back(std::move(network.values[id]));
        }
        id = new_ids[id];
    };
    for (Port& input : network.inputs) keep(input.value);
    for (Node& node : network.nodes) {
        for (ValueId& input : node.inputs) keep(input);
        keep(node.output);
    }
    for (Port& output : network.outputs) keep(output.value);
    network.values = std::move(kept);
}

}  // namespace convops::graph
