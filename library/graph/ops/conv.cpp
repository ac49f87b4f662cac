// Convolution: plain, transposed, deformable, causal, and on integers.
#include "core/problem/shape.hpp"
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"
#include "graph/ops/window_layer.hpp"

namespace convops::graph {
namespace {

Results read_conv(NodeReader& node) {
    const Storage storage = node.require_floats_or_f64();
    return add_layer(node, WindowLayer(node, Op::kConv), node.node().inputs, storage);
}

Results read_deform_conv(NodeReader& node) {
    enum Input : size_t { kX, kWeights, kOffsets, kBias, kMask };
    const Storage storage = node.require_floats_or_f64();
    std::vector<ValueId> inputs(kLayerInputCount, kAbsent);
    inputs[kLayerX] = node.input(kX);
    inputs[kLayerWeights] = node.input(kWeights);
    inputs[kLayerOffsets] = node.input(kOffsets);
    inputs[kLayerBias] = node.input(kBias);
    inputs[kLayerMask] = node.input(kMask);
    return add_layer(node, WindowLayer(node, Op::kDeformConv), inputs, storage);
}

Results read_conv_transpose(NodeReader& node) {
    const Storage storage = node.require_floats_or_f64();
    const WindowLayer layer(node, Op::kConvTranspose);
    if (node.fields.find("output_size")) {
        node.fields.positive_sizes("output_size", layer.desc.rank);
        require(!node.fields.find("pad") && !node.fields.find("pad_end"),
                "output_size decides the padding, so pad and pad_end must not be given");
    }
    return add_layer(node, layer, node.node().inputs, storage);
}

Results read_conv_integer(NodeReader& node) {
    enum Input : size_t { kX, kWeights, kInputZeroPoint, kWeightsZeroPoint };
    for (const auto& [input, what] : {std::pair{kX, "x"}, {kWeights, "the weights"}}) {
        require(is_int8(node.dtype(input)), "{} ({}) must be u8 or s8", what,
                node.dtype_name(input));
    }
    node.read_zero_point(kInputZeroPoint, node.dtype(kX), "the zero point of x");
    node.read_zero_point(kWeightsZeroPoint, node.dtype(kWeights), "the weights' zero point");
    for (const size_t input : {kWeights, kWeightsZeroPoint}) {
        if (!node.has(input) || node.value(input).is_constant()) continue;
        fail(Status::kUnsupported, "the weights and their zero point must be constants");
    }

    std::vector<ValueId> inputs(kLayerInputCount, kAbsent);
    inputs[kLayerX] = node.input(kX);
    inputs[kLayerWeights] = node.input(kWeights);
    inputs[kLayerInputZeroPoint] = node.input(kInputZeroPoint);
    inputs[kLayerWeightsZeroPoint] = node.input(kWeightsZeroPoint);
    const ValueId sums = add_layer(node, WindowLayer(node, Op::kConv), inputs, {DType::kS32});

    const auto has_count = [&](size_t input, int64_t count) {
        return !node.has(input) || node.shape(input).empty() || node.shape(input) == Shape{count};
    };
    const int64_t channels = node.shape(kWeights)[0];
    require(has_count(kInputZeroPoint, 1), "the zero point of x must be one number");
    require(has_count(kWeightsZeroPoint, 1) || has_count(kWeightsZeroPoint, channels),
            "the weights' zero point must be one number, or a list of {}", channels);
    return sums;
}

// The past joined to x, a convolution with no padding, and a slice that is the next run's past.
Results read_causal_conv(NodeReader& node) {
    enum Input : size_t { kX, kWeights, kBias, kPast };
    constexpr int64_t kTime = 2;  // the axis
    const Shape weights = node.shape(kWeights);
    require(node.rank() == 3, "x (of rank {}) must have a batch, channels and a length",
            node.rank());
    require(weights.size() == 3 && weights[kTime] > 0,
            "the weights ({}) must have rank 3, and a known length", to_string(weights));
    const int64_t dilation = std::max<int64_t>(node.fields.positive_sizes("dilation", 1)[0], 1);
    const int64_t carried = checked_product(weights[kTime] - 1, dilation, "the dilated kernel");

    ValueId joined = kAbsent;
    if (node.has(kPast)) {
        const Shape& past = node.shape(kPast);
        require(past.size() == 3 && agree(past[kTime], carried),
                "the past ({}) must have rank 3 and a length of {}", to_string(past), carried);
        joined = node.add(concat_of(kTime), {node.input(kPast), node.input(kX)});
    } else {
        joined = node.add(pad_of({{0, 0, carried}, {0, 0, 0}}), {node.input(kX)});
    }
    WindowLayer conv(node, Op::kConv);
    conv.short_input = true;  // a run may have no samples
    const ValueId result = add_layer(node, conv, {joined, node.input(kWeights), node.input(kBias)});
    if (node.output_count() == 1) return result;
    const OperationPtr last_samples = slice_of(kTime, -carried, carried == 0 ? 0 : kMaxElements);
    return std::vector{result, node.add(last_samples, {joined})};
}

}  // namespace

OpTable operators::conv() {
    return {
        {"conv", window_keys({"out_channels", "groups", "activation", "pad_with", "short_input"}),
         2, 3, read_conv, kChecksDtypes},
        {"conv_transpose",
         window_keys({"out_channels", "groups", "activation", "output_padding", "output_size"}), 2,
         3, read_conv_transpose, kChecksDtypes},
        {"deform_conv", window_keys({"out_channels", "groups", "offset_groups", "activation"}), 3,
         5, read_deform_conv, kChecksDtypes},
        {.name = "conv_integer",
         .keys = window_keys({"out_channels", "groups"}),
         .least_inputs = 2,
         .most_inputs = 4,
         .read = read_conv_integer,
         .checks_dtypes = true},
        {.name = "causal_conv",
         .keys = {"groups", "dilation", "activation"},
         .least_inputs = 2,
         .most_inputs = 4,
         .read = read_causal_conv,
         .most_outputs = 2},
    };
}

}  // namespace convops::graph
