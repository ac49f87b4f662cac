// The passes on constants.
#include <unordered_map>
#include <utility>

#include "graph/passes/passes.hpp"
#include "graph/run/weights.hpp"

namespace convops::graph {
namespace {

ValueId add_transposed(Network& network, ValueId matrix) {
    const Value& plain = network.values[matrix];
    const DType dtype = plain.raw ? plain.storage.dtype : DType::kF32;
    const TensorView view = TensorView::dense(plain.shape, row_major(2), dtype).transposed({1, 0});
    if (plain.constant) {
        return network.add_constant(view.dims, to_constant({view, plain.constant->data()}));
    }
    return network.add_raw_constant(view.dims, to_raw_constant({view, plain.raw->data()}), dtype);
}

// Whether two layers on the same weights can share them as they are packed. Quantized ones do not,
// since their packing may depend on their other operands.
bool packs_alike(ProblemDesc a, const ProblemDesc& b) {
    a.epilogue = b.epilogue;
    return a == b && !is_int8(a.operands[Role::kWeights].dtype);
}

}  // namespace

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
    std::unordered_map<ValueId, ValueId> transposed;
    for (Node& node : network.nodes) {
        const Layer* layer = node.operation->as_layer();
        if (!layer || !layer->has_weights_in_out) continue;
        edit_layer(node).has_weights_in_out = false;
        const auto [known, is_new] = transposed.try_emplace(node.inputs[kLayerWeights]);
        if (is_new) known->second = add_transposed(network, known->first);
        editor.set_input(node, kLayerWeights, known->second);
    }
    editor.finish();
}

void hand_over_weights(Network& network) {
    Editor editor(network);
    std::unordered_map<ValueId, const Layer*> holders;  // the last layer that took each constant
    for (Node& node : network.nodes) {
        const Layer* given = node.operation->as_layer();
        if (!given || !given->desc.is_conv()) continue;
        const Value weights = network.values[node.inputs[kLayerWeights]];
        if (!weights.is_constant()) continue;
        Layer& layer = edit_layer(node);
        const Layer* holder = std::exchange(holders[node.inputs[kLayerWeights]], &layer);
        if (holder && packs_alike(holder->desc, layer.desc)) {
            layer.weights = holder->weights;
        } else if (weights.raw) {
            layer.weights = std::make_shared<Weights>(weights.raw, weights.storage.dtype);
        } else {
            layer.weights = std::make_shared<Weights>(weights.constant, network.dtype);
        }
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
