// Fusions that depend on the shapes: they must not compute a broadcast operand at full size.
#include "core/graph/editor.hpp"
#include "core/graph/quantization.hpp"

namespace convops::core {
namespace {

bool fuse_residual(Editor& editor, Node& sum) {
    const ElementOp* op = single_op(&sum);
    const Network& network = editor.network();
    if (!op || op->function != Function::kAdd ||
        network.shape(sum.inputs[0]) != network.shape(sum.inputs[1])) {
        return false;
    }
    // Of two layers the later takes the sum, as its result would be the last to be ready.
    Node* layer = nullptr;
    for (const ValueId input : sum.inputs) {
        Node* candidate = editor.open_layer(input);
        if (!candidate || candidate->inputs[kLayerAddend] != kAbsent) continue;
        if (!layer || candidate > layer) layer = candidate;
    }
    if (!layer) return false;
    editor.set_input(*layer, kLayerAddend, sum.inputs[sum.inputs[0] == layer->output ? 1 : 0]);
    editor.absorb_at(*layer, sum);
    return true;
}

// Appends the node's op to the chain that writes one of its inputs.
void extend_chain(Editor& editor, Node& node) {
    if (!single_op(&node)) return;
    const Network& network = editor.network();
    for (size_t side = 0; side < node.inputs.size(); ++side) {
        Node* producer = editor.sole_producer(node.inputs[side]);
        Elementwise* chain = producer ? producer->as<Elementwise>() : nullptr;
        if (!chain || chain->ops.size() == kMaxElementOps ||
            network.shape(producer->output) != network.shape(node.output)) {
            continue;
        }
        chain->ops.push_back(*single_op(&node));
        if (chain->ops.back().is_binary()) {
            chain->ops.back().reversed = side == 1;
            std::vector<ValueId> inputs = producer->inputs;
            inputs.push_back(node.inputs[1 - side]);
            editor.set_inputs(*producer, std::move(inputs));
        }
        return editor.absorb_at(*producer, node);
    }
}

}  // namespace

void fuse_for_shapes(Network& network) {
    Editor editor(network);
    for (Node& node : network.nodes) {
        if (!fuse_residual(editor, node) && !fuse_activation(editor, node)) {
            extend_chain(editor, node);
        }
    }
    for (Node& node : network.nodes) fuse_conversion(editor, node);
    editor.finish();
}

}  // namespace convops::core
