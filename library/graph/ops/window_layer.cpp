#include "graph/ops/window_layer.hpp"

#include <tuple>
#include <utility>

#include "core/problem/problem_json.hpp"
#include "core/problem/shape.hpp"

namespace convops::graph {
namespace {

void read_weights_shape(const Shape& weights, ProblemDesc& desc) {
    const bool transposed = desc.op == Op::kConvTranspose;
    const int64_t groups = desc.groups == 0 ? 1 : desc.groups;
    require(groups >= 1, "groups ({}) must be at least 1", groups);
    const int64_t grouped = checked_product(weights[1], groups, "the weights");
    const int64_t in_channels = transposed ? weights[0] : grouped;
    const int64_t out_channels = transposed ? grouped : weights[0];
    if (desc.in_channels == kUnknown) desc.in_channels = in_channels;
    require(desc.in_channels == in_channels, "x has {} channels, but the weights take {}",
            desc.in_channels, in_channels);
    require(desc.out_channels == 0 || desc.out_channels == out_channels,
            "out_channels ({}) must be that of the weights ({})", desc.out_channels, out_channels);
    desc.out_channels = out_channels;
    for (int64_t i = 0; i < desc.rank; ++i) {
        require(desc.kernel[i] == 0 || desc.kernel[i] == weights[2 + i],
                "kernel[{}] ({}) must be that of the weights ({})", i, desc.kernel[i],
                weights[2 + i]);
        desc.kernel[i] = weights[2 + i];
    }
}

// A size that the window fits in, for checking the other keys when the true size is unknown.
int64_t stand_in_size(const ProblemDesc& desc, int64_t i) {
    const auto bounded = [](int64_t value) { return std::clamp<int64_t>(value, 0, 1 << 24); };
    const auto magnitude = [&](int64_t pad) { return bounded(pad < 0 ? -(pad + 1) : pad) + 1; };
    return bounded(desc.kernel[i]) * (bounded(desc.dilation[i]) + 1) + magnitude(desc.pad[i]) +
           magnitude(desc.pad_end.value_or(desc.pad)[i]);
}

// A problem's input cannot be empty, so one pixel stands in, and the padding makes up for it.
void stand_in_for_empty_input(ProblemDesc& desc) {
    if (desc.pad_with != Padding::kZeros) return;
    for (int i = 0; i < desc.rank; ++i) {
        if (desc.input[i] != 0) continue;
        desc.input[i] = 1;
        if (desc.is_adaptive() || desc.pad_mode != PadMode::kExplicit) continue;
        if (!desc.pad_end) desc.pad_end = desc.pad;
        int64_t& pad_end = (*desc.pad_end)[i];
        const int64_t total =
            checked_product(desc.pad[i], 1, "pad") + checked_product(pad_end, 1, "pad_end");
        if (!desc.is_conv()) {
            --desc.pad[i];
        } else if (desc.op == Op::kConvTranspose) {
            pad_end += std::clamp<int64_t>(desc.stride[i], 1, kMaxElements);
        } else {  // the pixel is cropped, since its code may not be that of zero
            desc.pad[i] = total;
            pad_end = -1;
        }
    }
}

// Pads an input that is smaller than the window, so that the output size rounds toward zero.
void pad_short_input(ProblemDesc& desc) {
    if (desc.ceil_mode) return;
    ProblemDesc resolved = desc;
    resolve_shape(resolved);
    for (int i = 0; i < desc.rank; ++i) {
        const int64_t padded = desc.input[i] + resolved.pad[i] + (*resolved.pad_end)[i];
        const int64_t shortfall = window_extent(resolved, i) - padded;
        if (shortfall <= 0) continue;
        if (!desc.pad_end) desc.pad_end = desc.pad;
        (*desc.pad_end)[i] += shortfall % resolved.stride[i];
    }
}

// As in ONNX, an output larger than the one with no padding grows at its end.
void pad_to_output_size(ProblemDesc& desc, const Sizes& wanted) {
    const bool has_more_at_end = std::exchange(desc.pad_mode, {}) == PadMode::kSameUpper;
    resolve_shape(desc);
    for (int i = 0; i < desc.rank; ++i) {
        const int64_t total = output_size(desc, i) - checked_product(wanted[i], 1, "output_size");
        desc.pad[i] = std::max<int64_t>(has_more_at_end ? total / 2 : total - total / 2, 0);
        (*desc.pad_end)[i] = total - desc.pad[i];
    }
}

// For each pixel of the result, offset group and tap, there are two offsets and one of the mask.
void check_deformation(const Inputs& inputs, const ProblemDesc& desc, const Shape& result) {
    const int64_t samples =
        checked_product(desc.offset_groups, desc.kernel[0] * desc.kernel[1], "the offsets");
    for (const auto& [input, channels, what] :
         {std::tuple{kLayerOffsets, 2 * samples, "offsets"}, {kLayerMask, samples, "mask"}}) {
        Shape wanted = result;
        wanted[1] = channels;
        if (!inputs.has(input) || std::ranges::equal(inputs.shape(input), wanted, agree)) continue;
        fail(Status::kInvalid, "the shape of the {} ({}) must be {}", what,
             to_string(inputs.shape(input)), to_string(wanted));
    }
}

}  // namespace

WindowLayer::WindowLayer(const NodeReader& node, Op op)
    : Layer({.op = op, .rank = node.rank() - 2}) {
    short_input = node.fields.flag("short_input");
    require(desc.rank >= 1 && desc.rank <= 3,
            "x (of rank {}) must have a batch, channels and 1 to 3 spatial sizes", node.rank());
    if (node.dtype(0) == DType::kF64) desc.dtype = DType::kF64;
    is_global = node.fields.flag("global");
    read_layer_keys(node, desc);
    if (op == Op::kConvTranspose) output_size = std::exchange(desc.output_size, {});
}

ProblemDesc WindowLayer::problem(const Shape& x, const Shape& weights_shape) const {
    ProblemDesc made = desc;
    made.batch = std::max<int64_t>(x[0], 0);
    made.in_channels = x[1];
    std::copy(x.begin() + 2, x.end(), made.input.begin());
    if (made.is_conv()) read_weights_shape(weights_shape, made);
    if (made.in_channels == kUnknown) made.in_channels = 1;
    for (int64_t i = 0; i < made.rank; ++i) {
        if (made.input[i] == kUnknown) made.input[i] = stand_in_size(made, i);
    }
    for (int64_t i = 0; is_global && i < made.rank; ++i) {
        if (made.batch == 0) made.input[i] = std::max<int64_t>(made.input[i], 1);
        made.kernel[i] = made.input[i];
    }
    if (output_size != Sizes{}) {
        require(std::ranges::count(x.begin() + 2, x.end(), 0) == 0,
                "with an output_size, no spatial size of x ({}) may be 0", to_string(x));
        pad_to_output_size(made, output_size);
    }
    if (made.is_conv() || made.batch == 0) stand_in_for_empty_input(made);
    if (short_input && made.op != Op::kConvTranspose) pad_short_input(made);
    return made;
}

Shape WindowLayer::infer_result(const Inputs& inputs) const {
    const Shape& x = inputs.shape(kLayerX);
    const Shape weights_shape = desc.is_conv() ? inputs.shape(kLayerWeights) : Shape{};
    require(!desc.is_conv() || weights_shape.size() == x.size(),
            "the rank of the weights ({}) must be that of x ({})", weights_shape.size(), x.size());
    if (!is_known(weights_shape)) return Shape(x.size(), kUnknown);

    ProblemDesc made = problem(x, weights_shape);
    // A problem would refuse these: padding that a copy will make, and padding of an empty batch.
    if (wraps_more_than_once(made) || x[0] == 0) made.pad_with = Padding::kZeros;
    resolve_shape(made);
    Shape shape = {x[0], made.is_conv() ? made.out_channels : x[1]};
    for (int i = 0; i < made.rank; ++i) {
        const bool is_fixed = made.is_adaptive() || is_global || output_size[i] != 0;
        const bool is_unknown = x[2 + i] == kUnknown && !is_fixed;
        shape.push_back(is_unknown ? kUnknown : core::output_size(made, i, short_input ? 0 : 1));
        if (x[2 + i] == 0 && desc.pad_mode != PadMode::kExplicit) shape.back() = 0;
    }
    if (made.is_deformable()) check_deformation(inputs, made, shape);
    return shape;
}

void read_layer_keys(const NodeReader& node, ProblemDesc& desc) {
    read_operation(node.fields, desc);
    require(desc.epilogue.activation != Activation::kPrelu,
            "activation prelu needs slopes, so it must be a node of its own");
}

ValueId add_layer(NodeBuilder& nodes, const Layer& layer, std::vector<ValueId> inputs,
                  const Storage& storage) {
    inputs.resize(kLayerInputCount, kAbsent);
    return nodes.add(layer.copy(), std::move(inputs), storage);
}

std::vector<const char*> window_keys(std::vector<const char*> others) {
    others.insert(others.end(), {"kernel", "stride", "dilation", "pad", "pad_end", "pad_mode"});
    return others;
}

}  // namespace convops::graph
