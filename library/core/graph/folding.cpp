// Folds what surrounds a convolution or a linear layer into its weights, bias, padding and
// epilogue.
#include "core/graph/editor.hpp"

namespace convops::core {
namespace {

// x * scale + shift, with one value of each for every channel.
std::pair<Constant, Constant> batch_norm_terms(const Network& network, const Node& node) {
    const auto parameter = [&](size_t input, size_t channel, double fallback) -> double {
        const ValueId value = node.inputs[input];
        return value == kAbsent ? fallback : (*network.values[value].constant)[channel];
    };
    const size_t channels = network.shape(node.output)[1];
    Constant scale(channels);
    Constant shift(channels);
    for (size_t c = 0; c < channels; ++c) {
        const double deviation = std::sqrt(parameter(4, c, 1) + node.as<BatchNorm>()->epsilon);
        scale[c] = static_cast<float>(parameter(1, c, 1) / deviation);
        shift[c] = static_cast<float>(parameter(2, c, 0) - parameter(3, c, 0) * scale[c]);
    }
    return {std::move(scale), std::move(shift)};
}

// The constant's value for each channel of a layer's result, if it varies along no other axis.
std::optional<Constant> per_channel(const Network& network, ValueId value, const Node& node) {
    const Value& operand = network.values[value];
    const Shape& result = network.shape(node.output);
    const int64_t axis = node.as<Layer>()->channel_axis(result.size());
    if (!operand.constant || operand.shape.size() > result.size()) return std::nullopt;
    const Constant& values = *operand.constant;
    if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) return std::nullopt;
    if (values.size() == 1) return Constant(result[axis], values[0]);
    const int64_t own_axis = axis - (std::ssize(result) - std::ssize(operand.shape));
    const bool fits = own_axis >= 0 && operand.shape[own_axis] == result[axis] &&
                      std::ssize(values) == result[axis];
    return fits ? std::optional(values) : std::nullopt;
}

bool has_constant_parameters(const Network& network, const Node& layer) {
    const ValueId bias = layer.inputs[kLayerBias];
    return (layer.inputs[kLayerScale] != kAbsent ||
            network.values[layer.inputs[kLayerWeights]].constant) &&
           (bias == kAbsent || network.values[bias].constant);
}

// `node` computes op(the layer's result, inputs[side]).
bool fold_arithmetic(Editor& editor, Node& node, size_t side) {
    const ElementOp op = *single_op(&node);
    const bool scales = op.function == Function::kMultiply || op.function == Function::kDivide;
    const bool commutes = op.function == Function::kMultiply || op.function == Function::kAdd;
    Network& network = editor.network();
    Node* layer = editor.open_layer(node.inputs[1 - side]);
    if (!layer || (side == 0 && !commutes) || !has_constant_parameters(network, *layer)) {
        return false;
    }
    std::optional<Constant> values = per_channel(network, node.inputs[side], *layer);
    if (!values) return false;
    if (op.function == Function::kDivide) {
        for (float& value : *values) value = 1 / value;
        if (!std::ranges::all_of(*values, [](float x) { return std::isnormal(x); })) return false;
    }
    const auto folded_bias = [&](float bias, size_t c) {
        return scales ? bias * (*values)[c] : op.apply(bias, (*values)[c]);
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
void fold_transpose(Editor& editor, Node& node) {
    Node* producer = editor.open_layer(node.inputs[0]);
    if (!producer) return;
    const Shape& axes = node.as<Transpose>()->axes;
    Shape& earlier = producer->as<Layer>()->result_axes;
    earlier = earlier.empty() ? axes : permuted(earlier, axes);
    editor.absorb(*producer, node);
}

void fold_pad(Editor& editor, Node& node) {
    Layer& layer = *node.as<Layer>();
    ProblemDesc& desc = layer.desc;
    Node* producer = editor.sole_producer(node.inputs[kLayerX]);
    const Pad* pad = producer ? producer->as<Pad>() : nullptr;
    if (!pad || pad->value != 0 || layer.form != Layer::Form::kWindow || desc.op != Op::kConv ||
        desc.pad_mode != PadMode::kExplicit || node.inputs[kLayerInputZeroPoint] != kAbsent) {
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
    desc.pad_with = pad->with;
    desc.pad = begin;
    desc.pad_end = end;
    editor.set_input(node, kLayerX, producer->inputs[0]);
    editor.absorb(node, *producer);
}

std::optional<Epilogue> as_epilogue(const ElementOp& op) {
    if (op.function == Function::kActivation) return op.epilogue;
    if (op.function == Function::kTanh) return Epilogue{.activation = Activation::kTanh};
    if (op.function == Function::kHardsigmoid && op.slope == 1.0F / 6 && op.offset == 0.5F) {
        return Epilogue{.activation = Activation::kHardsigmoid};
    }
    return std::nullopt;
}

}  // namespace

void expand_batch_norms(Network& network) {
    std::vector<Node> nodes;
    for (Node& node : network.nodes) {
        if (node.as<BatchNorm>()) {
            auto [scale, shift] = batch_norm_terms(network, node);
            const Shape result = network.shape(node.output);
            Shape shape(result.size() - 1, 1);
            shape[0] = result[1];
            const ValueId scaled = network.add_value({"", result});
            nodes.push_back({node.names,
                             node.op,
                             Elementwise{{{.function = Function::kMultiply}}},
                             {node.inputs[0], network.add_constant(shape, std::move(scale))},
                             scaled});
            node.operation = Elementwise{{{.function = Function::kAdd}}};
            node.inputs = {scaled, network.add_constant(shape, std::move(shift))};
        }
        nodes.push_back(std::move(node));
    }
    network.nodes = std::move(nodes);
}

bool fuse_activation(Editor& editor, Node& node) {
    const ElementOp* op = single_op(&node);
    std::optional<Epilogue> epilogue = op ? as_epilogue(*op) : std::nullopt;
    Node* layer = epilogue ? editor.open_layer(node.inputs[0]) : nullptr;
    if (!layer) return false;
    Epilogue& own = layer->as<Layer>()->desc.epilogue;
    epilogue->alpha = own.alpha;
    own = *epilogue;
    editor.absorb(*layer, node);
    return true;
}

void fold_into_layers(Network& network) {
    Editor editor(network);
    for (Node& node : network.nodes) {
        const ElementOp* op = single_op(&node);
        if (node.as<Layer>()) {
            fold_pad(editor, node);
        } else if (node.as<Transpose>()) {
            fold_transpose(editor, node);
        } else if (op && op->is_arithmetic()) {
            if (!fold_arithmetic(editor, node, 1)) fold_arithmetic(editor, node, 0);
        } else {
            fuse_activation(editor, node);
        }
    }
    editor.finish();
}

}  // namespace convops::core
