#include "graph/ir/row_operation.hpp"
#include "graph/passes/layer_fusion.hpp"
#include "graph/passes/passes.hpp"

namespace convops::graph {
namespace {

bool has_constant_parameters(const Network& network, const Node& layer) {
    const ValueId bias = layer.inputs[kLayerBias];
    return (layer.inputs[kLayerScale] != kAbsent ||
            network.values[layer.inputs[kLayerWeights]].constant) &&
           (bias == kAbsent || network.values[bias].constant);
}

// `node` computes its function of (the layer's result, inputs[side]).
bool fold_arithmetic(Editor& editor, Node& node, size_t side) {
    const Function function = *sole_function(&node);
    const bool scales = function == Function::kMultiply || function == Function::kDivide;
    const bool commutes = function == Function::kMultiply || function == Function::kAdd;
    Network& network = editor.network();
    Node* layer = editor.open_layer(node.inputs[1 - side]);
    if (!layer || (side == 0 && !commutes) || !has_constant_parameters(network, *layer)) {
        return false;
    }
    std::optional<Constant> values = per_channel(network, node.inputs[side], *layer);
    if (!values) return false;
    if (function == Function::kDivide) {
        for (float& value : *values) value = 1 / value;
        if (!std::ranges::all_of(*values, [](float x) { return std::isnormal(x); })) return false;
    }
    const auto folded_bias = [&](float bias, size_t c) {
        return scales ? bias * (*values)[c] : apply(function, bias, (*values)[c]);
    };
    if (const ValueId bias = layer->inputs[kLayerBias]; bias != kAbsent) {
        const Constant& before = *network.values[bias].constant;
        for (size_t c = 0; c < before.size(); ++c) {
            if (!std::isfinite(folded_bias(before[c], c))) return false;
        }
    }

    if (scales && !scale_weights(editor, *layer, *values)) return false;
    if (!scales && layer->inputs[kLayerBias] == kAbsent) {
        const ValueId zeros = network.add_constant({std::ssize(*values)}, Constant(values->size()));
        editor.set_input(*layer, kLayerBias, zeros);
    }
    if (layer->inputs[kLayerBias] != kAbsent) {
        Constant& bias = editor.own_constant(*layer, kLayerBias);
        for (size_t c = 0; c < bias.size(); ++c) bias[c] = folded_bias(bias[c], c);
    }
    editor.absorb(*layer, node);
    return true;
}

// What follows a transposition can then be folded too.
void fold_permutation(Editor& editor, Node& node, const Shape& axes) {
    Node* producer = editor.open_layer(node.inputs[0]);
    if (!producer) return;
    Shape& earlier = edit_layer(*producer).result_axes;
    earlier = earlier.empty() ? axes : permuted(earlier, axes);
    editor.absorb(*producer, node);
}

void fold_border(Editor& editor, Node& node) {
    const Layer& layer = *node.operation->as_layer();
    const ProblemDesc& desc = layer.desc;
    Node* producer = editor.sole_producer(node.inputs[kLayerX]);
    const Border* pad = producer ? producer->operation->traits().border : nullptr;
    if (!pad || pad->pad.empty() || pad->value != 0 || !layer.can_pad() ||
        node.inputs[kLayerInputZeroPoint] != kAbsent) {
        return;
    }
    Sizes begin = desc.pad;
    Sizes end = desc.pad_end.value_or(desc.pad);
    const bool is_zeros = pad->with == Padding::kZeros && desc.pad_with == Padding::kZeros;
    if (!is_zeros && (begin != Sizes{} || end != Sizes{})) return;
    for (size_t i = 0; i < pad->pad.size(); ++i) {
        if (i < 2 ? pad->pad[i] != 0 || pad->pad_end[i] != 0
                  : pad->pad[i] < 0 || pad->pad_end[i] < 0) {
            return;
        }
        if (i < 2) continue;
        begin[i - 2] += pad->pad[i];
        end[i - 2] += pad->pad_end[i];
    }
    ProblemDesc& padded = edit_layer(node).desc;
    padded.pad_with = pad->with;
    padded.pad = begin;
    padded.pad_end = end;
    editor.set_input(node, kLayerX, producer->inputs[0]);
    editor.absorb(node, *producer);
}

}  // namespace

std::optional<Constant> per_channel(const Network& network, ValueId value, const Node& layer) {
    const Value& operand = network.values[value];
    const Shape& result = network.shape(layer.output);
    const int64_t axis = layer.operation->as_layer()->channel_axis(result.size());
    if (!operand.constant || operand.shape.size() > result.size()) return std::nullopt;
    const Constant& values = *operand.constant;
    if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) return std::nullopt;
    if (values.size() == 1) return Constant(result[axis], values[0]);
    const int64_t own_axis = axis - (std::ssize(result) - std::ssize(operand.shape));
    const bool fits = own_axis >= 0 && operand.shape[own_axis] == result[axis] &&
                      std::ssize(values) == result[axis];
    return fits ? std::optional(values) : std::nullopt;
}

bool fuse_activation(Editor& editor, Node& node) {
    const Instruction* instruction = sole_instruction(&node);
    if (!instruction || instruction->kind != Instruction::Kind::kActivate) return false;
    Node* layer = editor.open_layer(node.inputs[0]);
    if (!layer) return false;
    EpilogueF64& epilogue = edit_layer(*layer).desc.epilogue;
    const double alpha = epilogue.alpha;
    epilogue = instruction->activation;
    epilogue.alpha = alpha;
    editor.absorb(*layer, node);
    return true;
}

void fold_into_layers(Network& network) {
    Editor editor(network);
    for (Node& node : network.nodes) {
        if (node.operation->as_layer()) {
            fold_border(editor, node);
        } else if (const Shape* axes = node.operation->traits().permutation) {
            fold_permutation(editor, node, *axes);
        } else if (is_arithmetic(sole_function(&node))) {
            if (!fold_arithmetic(editor, node, 1)) fold_arithmetic(editor, node, 0);
        } else {
            fuse_activation(editor, node);
        }
    }
    editor.finish();
}

}  // namespace convops::graph
