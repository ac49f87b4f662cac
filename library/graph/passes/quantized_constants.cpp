#include "graph/passes/quantized_constants.hpp"

#include "graph/ir/editor.hpp"

namespace convops::graph {
namespace {

// Relative. A bias's scale is the f32 product of two others, which exporters round in their own
// ways.
constexpr double kBiasScaleTolerance = 1e-6;

// The value for position i on the axis, of a scale or zero point that may be one number or absent.
float parameter_at(const Network& network, ValueId id, int64_t i) {
    if (id == kAbsent) return 0;
    return network.values[id].at(element_count(network.shape(id)) == 1 ? 0 : i);
}

bool is_per_tensor(const Network& network, const Node& rescale) {
    return std::ranges::all_of(std::span(rescale.inputs).subspan(Rescale::kScale), [&](ValueId id) {
        return id == kAbsent || element_count(network.shape(id)) == 1;
    });
}

// The axis of the weights that is the result's channels, or -1 if they lie across two.
int64_t out_channel_axis(const Layer& layer) {
    if (layer.desc.op != Op::kConvTranspose) return layer.has_weights_in_out ? 1 : 0;
    return layer.desc.groups <= 1 ? 1 : -1;
}

// Gives the layer these codes. It is faster with no zero point, and u8 codes around 128 need none
// once they are s8.
void set_weights(Network& network, Node& node, ValueId codes, ValueId zero_point) {
    const int64_t count = zero_point == kAbsent ? 1 : element_count(network.shape(zero_point));
    const auto is_everywhere = [&](float wanted) {
        for (int64_t i = 0; i < count; ++i) {
            if (parameter_at(network, zero_point, i) != wanted) return false;
        }
        return true;
    };
    constexpr int kMiddleCode = kCodeCount / 2;
    const bool is_centred = is_everywhere(kMiddleCode);
    if (is_centred) {
        RawConstant flipped = *network.values[codes].raw;
        for (std::byte& code : flipped) code ^= std::byte{kMiddleCode};
        codes = network.add_raw_constant(network.shape(codes), std::move(flipped), DType::kS8);
    }
    const bool has_zero_point = !is_centred && !is_everywhere(0);
    node.inputs[kLayerWeights] = codes;
    node.inputs[kLayerWeightsZeroPoint] = has_zero_point ? zero_point : kAbsent;
    ProblemDesc& desc = edit_layer(node).desc;
    desc.operands[Role::kWeights].dtype = network.values[codes].storage.dtype;
    if (has_zero_point) {
        desc.weights_zero_point = count == 1 ? Granularity::kPerTensor : Granularity::kPerChannel;
    }
}

// Whether the bias's codes are in the units of the layer's sums.
bool is_in_units_of(const Network& network, const Node& bias, float input_scale,
                    const Constant& weight_scales) {
    if (network.storage(bias.inputs[Rescale::kX]).dtype != DType::kS32) return false;
    for (int64_t c = 0; c < std::ssize(weight_scales); ++c) {
        const double unit = static_cast<double>(input_scale) * weight_scales[c];
        const double scale = parameter_at(network, bias.inputs[Rescale::kScale], c);
        const bool is_near = std::abs(scale - unit) <= kBiasScaleTolerance * std::abs(unit);
        if (!is_near || parameter_at(network, bias.inputs[Rescale::kZeroPoint], c) != 0) {
            return false;
        }
    }
    return true;
}

}  // namespace

Value fold_rescale(const Network& network, const Node& rescale) {
    const Value& x = network.values[rescale.inputs[Rescale::kX]];
    const auto& [quantizes, axis] = *rescale.operation->as_rescale();
    const int64_t count = element_count(x.shape);
    const bool is_uniform = is_per_tensor(network, rescale);
    const int64_t positions = is_uniform ? 1 : x.shape[axis];
    const int64_t run =
        is_uniform ? count : element_count({x.shape.begin() + axis + 1, x.shape.end()});

    const Value& written = network.values[rescale.output];
    Value result{.name = written.name, .shape = x.shape, .storage = written.storage};
    if (quantizes) {
        result.raw = std::make_shared<RawConstant>(count);
    } else {
        result.constant = std::make_shared<Constant>(count);
    }
    const DType dtype = result.storage.dtype;
    for (int64_t first = 0; first < count; first += run) {
        const int64_t position = first / run % positions;
        const float scale = parameter_at(network, rescale.inputs[Rescale::kScale], position);
        const float zero = parameter_at(network, rescale.inputs[Rescale::kZeroPoint], position);
        for (int64_t i = first; i < first + run; ++i) {
            if (quantizes) {
                store_integer(result.raw->data(), dtype, i,
                              quantize(x.at(i) / scale, dtype, static_cast<int32_t>(zero)));
            } else {
                (*result.constant)[i] = (x.at(i) - zero) * scale;
            }
        }
    }
    return result;
}

void use_integer_weights(Network& network, Node& layer, const Node& weights, const Node* bias) {
    const ValueId codes = weights.inputs[Rescale::kX];
    const Layer& kind = *layer.operation->as_layer();
    if (!is_int8(network.storage(codes).dtype)) return;
    if (!is_per_tensor(network, weights) &&
        weights.operation->as_rescale()->axis != out_channel_axis(kind)) {
        return;
    }

    const Shape& result = network.shape(layer.output);
    Constant scales(result[kind.channel_axis(result.size())]);
    for (int64_t c = 0; c < std::ssize(scales); ++c) {
        scales[c] = parameter_at(network, weights.inputs[Rescale::kScale], c);
    }
    const float input_scale = network.storage(layer.inputs[kLayerX]).quantization.scale;
    if (bias && is_in_units_of(network, *bias, input_scale, scales)) {
        layer.inputs[kLayerBias] = bias->inputs[Rescale::kX];
    }
    const Shape channels = {std::ssize(scales)};
    layer.inputs[kLayerScale] = network.add_constant(channels, std::move(scales));
    set_weights(network, layer, codes, weights.inputs[Rescale::kZeroPoint]);
}

void prepare_integer_conv(Network& network, Node& layer) {
    set_weights(network, layer, layer.inputs[kLayerWeights], layer.inputs[kLayerWeightsZeroPoint]);
}

}  // namespace convops::graph
