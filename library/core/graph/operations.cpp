#include "core/graph/operations.hpp"

#include <limits>

#include "core/problem/problem_json.hpp"

namespace convops::core {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

float read_epsilon(const Fields& fields) {
    const float epsilon = fields.real("epsilon", kDefaultEpsilon);
    require(epsilon >= 0 && std::isfinite(epsilon), "epsilon ({}) must be finite and at least 0",
            epsilon);
    return epsilon;
}

void read_layer_keys(const NodeText& text, Layer& layer) {
    read_operation(text.fields, layer.desc);
    require(layer.desc.epilogue.activation != Activation::kPrelu,
            "activation prelu needs slopes, so it must be a node of its own");
}

Operation read_window(const NodeText& text) {
    require(text.rank >= 3 && text.rank <= 5,
            "x (of rank {}) must have a batch, channels and 1 to 3 spatial sizes", text.rank);
    Layer layer{.desc = {.op = parse_name<Op>(text.op, "op"), .rank = text.rank - 2}};
    if (!layer.desc.is_conv()) {
        text.fields.demand(layer.desc.is_adaptive() ? "output_size" : "kernel");
    }
    layer.short_input = text.fields.flag("short_input");
    read_layer_keys(text, layer);
    return layer;
}

Operation read_integer_conv(const NodeText& text) {
    NodeText conv = text;
    conv.op = "conv";
    return read_window(conv);
}

Operation read_linear(const NodeText& text) {
    require(text.rank >= 1, "x must have at least one axis");
    if (text.rank > 5) {
        fail(Status::kUnsupported, "the rank of x ({}) must be at most 5", text.rank);
    }
    Layer layer{.form = Layer::Form::kLinear,
                .desc = {.rank = std::max<int64_t>(text.rank - 2, 1)},
                .weights_in_out = text.op == "matmul"};
    read_layer_keys(text, layer);
    return layer;
}

Operation read_mean(const NodeText& text) {
    const Shape axes = sorted_axes(text.fields, text.rank);
    if (text.rank > 5 || axes.empty() || axes.size() > 3) {
        fail(Status::kUnsupported,
             "a mean must be over 1 to 3 axes (not {}), of a tensor of rank 5 at most (not {})",
             axes.size(), text.rank);
    }
    return Layer{
        .form = Layer::Form::kMean,
        .desc = {.op = Op::kAdaptiveAvgPool, .rank = std::max(text.rank - 2, std::ssize(axes))},
        .axes = axes,
        .keep_dims = text.fields.flag("keep_dims"),
        .if_empty = text.fields.real("if_empty", std::numeric_limits<float>::quiet_NaN())};
}

template <Function kFunction>
Operation read_function(const NodeText&) {
    return Elementwise{{{.function = kFunction}}};
}

Operation read_activation(const NodeText& text) {
    Epilogue epilogue{.activation = parse_name<Activation>(text.op, "op")};
    read_activation_values(text.fields, epilogue);
    require(epilogue.clamp_min <= epilogue.clamp_max, "min ({}) must not pass max ({})",
            epilogue.clamp_min, epilogue.clamp_max);
    return Elementwise{{{.function = Function::kActivation, .epilogue = epilogue}}};
}

Operation read_hardsigmoid(const NodeText& text) {
    return Elementwise{{{.function = Function::kHardsigmoid,
                         .slope = text.fields.real("slope", 1.0F / 6),
                         .offset = text.fields.real("offset", 0.5F)}}};
}

Operation read_batch_norm(const NodeText& text) {
    require(text.rank >= 2, "x (of rank {}) must have a batch and channels", text.rank);
    return BatchNorm{read_epsilon(text.fields)};
}

Operation read_layer_norm(const NodeText& text) {
    return LayerNorm{read_axis(text, -1), read_epsilon(text.fields)};
}

// The axis counts only if there are several scales, so shape inference checks it.
Operation read_rescale(const NodeText& text) {
    const int64_t axis = text.fields.integer("axis", 1);
    return Rescale{text.op == "quantize", axis < 0 ? axis + text.rank : axis,
                   text.fields.choice<DType>("dtype")};
}

std::vector<OpSyntax> make_ops() {
    using Keys = std::vector<const char*>;
    const auto join = [](Keys keys, const Keys& more) {
        keys.insert(keys.end(), more.begin(), more.end());
        return keys;
    };
    const Keys window = {"kernel", "stride", "dilation", "pad", "pad_end", "pad_mode"};
    const Keys conv = join(window, {"out_channels", "groups", "activation"});
    std::vector<OpSyntax> ops = {
        {"conv", join(conv, {"pad_with", "short_input"}), 2, 3, read_window},
        {"causal_conv", {"groups", "dilation", "activation"}, 2, 4, nullptr, spell_causal_conv, 2},
        {"conv_transpose", join(conv, {"output_padding"}), 2, 3, read_window},
        {"conv_integer", join(window, {"out_channels", "groups"}), 2, 4, read_integer_conv},
        {"max_pool", join(window, {"ceil_mode", "short_input"}), 1, 1, read_window},
        {"avg_pool", join(window, {"ceil_mode", "short_input", "count_include_pad", "divisor"}), 1,
         1, read_window},
        {"adaptive_max_pool", {"output_size"}, 1, 1, read_window},
        {"adaptive_avg_pool", {"output_size"}, 1, 1, read_window},
        {"linear", {"activation"}, 2, 3, read_linear},
        {"matmul", {"activation"}, 2, 3, read_linear},
        {"mean", {"axes", "keep_dims", "if_empty"}, 1, 1, read_mean},
        {"add", {}, 2, 2, read_function<Function::kAdd>},
        {"subtract", {}, 2, 2, read_function<Function::kSubtract>},
        {"multiply", {}, 2, 2, read_function<Function::kMultiply>},
        {"divide", {}, 2, 2, read_function<Function::kDivide>},
        {"prelu", {"axis"}, 2, 2, read_function<Function::kPrelu>, spell_prelu},
        {"tanh", {}, 1, 1, read_function<Function::kTanh>},
        {"erf", {}, 1, 1, read_function<Function::kErf>},
        {"sqrt", {}, 1, 1, read_function<Function::kSqrt>},
        {"hardsigmoid", {"slope", "offset"}, 1, 1, read_hardsigmoid},
        {"relu", {}, 1, 1, read_activation},
        {"clamp", {"min", "max"}, 1, 1, read_activation},
        {"leaky_relu", {"slope"}, 1, 1, read_activation},
        {"elu", {"slope"}, 1, 1, read_activation},
        {"mish", {}, 1, 1, read_activation},
        {"gelu", {}, 1, 1, read_activation},
        {"gelu_tanh", {}, 1, 1, read_activation},
        {"silu", {}, 1, 1, read_activation},
        {"hardswish", {}, 1, 1, read_activation},
        {"sigmoid", {}, 1, 1, read_activation},
        {"batch_norm", {"epsilon"}, 5, 5, read_batch_norm},
        {"layer_norm", {"axis", "epsilon"}, 1, 3, read_layer_norm},
        {"quantize", {"axis", "dtype"}, 2, 3, read_rescale},
        {"dequantize", {"axis"}, 2, 3, read_rescale},
    };
    for (const OpSyntax& op : shape_ops()) ops.push_back(op);
    for (OpSyntax& op : ops) op.keys = join(op.keys, {"op", "name", "inputs", "outputs"});
    return ops;
}

}  // namespace

const OpSyntax& find_op(const std::string& name) {
    static const std::vector<OpSyntax> ops = make_ops();
    std::vector<const char*> names;
    for (const OpSyntax& op : ops) {
        if (name == op.name) return op;
        names.push_back(op.name);
    }
    fail(Status::kUnsupported, R"(unknown op "{}"; did you mean "{}"?)", excerpt(name),
         nearest_name(name, names));
}

}  // namespace convops::core
