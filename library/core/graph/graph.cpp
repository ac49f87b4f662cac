#include "core/graph/graph.hpp"

#include <utility>

#include "core/graph/editor.hpp"
#include "core/graph/layer_plans.hpp"
#include "core/graph/quantization.hpp"
#include "core/graph/weights.hpp"

namespace convops::core {
namespace {

// Makes each matmul a linear layer.
void transpose_matmul_weights(Network& network) {
    Editor editor(network);
    for (Node& node : network.nodes) {
        Layer* layer = node.as<Layer>();
        if (!layer || !std::exchange(layer->weights_in_out, false)) continue;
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
        Layer* layer = node.as<Layer>();
        if (!layer || !layer->desc.is_conv()) continue;
        const Value weights = network.values[node.inputs[kLayerWeights]];
        if (!weights.is_constant()) continue;
        layer->weights = weights.integers
                             ? std::make_shared<Weights>(weights.integers, weights.storage.dtype)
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

}  // namespace

void prepare_network(Network& network) {
    rewrite_quantization(network);
    expand_batch_norms(network);
    transpose_matmul_weights(network);
    if (!network.unfused) {
        tabulate_functions(network);
        recognise_activations(network);
        fold_into_layers(network);
    }
    hand_over_weights(network);
    drop_unused_values(network);
    network.layer_plans = std::make_shared<LayerPlans>(network.nodes.size());
}

}  // namespace convops::core
