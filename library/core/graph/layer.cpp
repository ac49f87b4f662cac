#include "core/graph/layer.hpp"

#include "core/base/error.hpp"
#include "core/problem/shape.hpp"

namespace convops::core {
namespace {

using Form = Layer::Form;

// With unit axes added in front, up to `rank`.
TensorView with_rank(const TensorView& view, size_t rank) {
    Shape dims = view.dims;
    dims.insert(dims.begin(), rank - dims.size(), 1);
    return view.broadcast(dims);
}

Shape kept_axes(const Layer& mean, size_t rank) {
    Shape kept = row_major(rank);
    for (const int64_t axis : mean.axes) kept.remove(axis);
    return kept;
}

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
    if (desc.pad_mode != PadMode::kExplicit || desc.pad_with != Padding::kZeros) return;
    for (int i = 0; i < desc.rank; ++i) {
        if (desc.input[i] != 0) continue;
        desc.input[i] = 1;
        if (desc.is_adaptive()) continue;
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

// The shape of the problem's output, with each size unknown where the input's is.
Shape window_shape(const Layer& layer, const Shape& x, const Shape& weights) {
    if (!is_known(weights)) return Shape(x.size(), kUnknown);
    ProblemDesc desc = layer_problem(layer, x, weights);
    // A copy does the padding of the one, and the other needs none.
    if (wraps_more_than_once(desc) || x[0] == 0) desc.pad_with = Padding::kZeros;
    resolve_shape(desc);
    Shape shape = {x[0], desc.is_conv() ? desc.out_channels : x[1]};
    for (int i = 0; i < desc.rank; ++i) {
        const bool is_unknown = x[2 + i] == kUnknown && !desc.is_adaptive();
        shape.push_back(is_unknown ? kUnknown : output_size(desc, i, layer.short_input ? 0 : 1));
    }
    return shape;
}

Shape linear_shape(const Layer& layer, Shape x, const Shape& weights) {
    const int64_t in = weights[layer.weights_in_out ? 0 : 1];
    require(x.back() == kUnknown || x.back() == in,
            "the last size of x ({}) must be what the weights take ({})", x.back(), in);
    require(element_count(weights) > 0, "the weights must not be empty");
    x.back() = weights[layer.weights_in_out ? 1 : 0];
    return x;
}

Shape mean_shape(const Layer& layer, Shape x) {
    for (const int64_t axis : layer.axes) x[axis] = 1;
    return layer.keep_dims ? x : permuted(x, kept_axes(layer, x.size()));
}

}  // namespace

ProblemDesc layer_problem(const Layer& layer, const Shape& x, const Shape& weights) {
    const Shape input = layer.form == Form::kWindow
                            ? x
                            : as_problem_input(layer, {.dims = x, .strides = Shape(x.size())}).dims;
    ProblemDesc desc = layer.desc;
    desc.batch = input[0];
    desc.in_channels = input[1];
    std::copy(input.begin() + 2, input.end(), desc.input.begin());
    if (layer.form == Form::kMean) {
        std::copy_n(desc.input.begin(), desc.rank, desc.output_size.begin());
        std::fill_n(desc.output_size.begin() + desc.rank - std::ssize(layer.axes),
                    layer.axes.size(), 1);
    } else if (desc.is_conv()) {
        Shape padded = weights;
        padded.resize(input.size(), 1);
        read_weights_shape(padded, desc);
    }
    desc.batch = std::max<int64_t>(desc.batch, 0);
    if (desc.in_channels == kUnknown) desc.in_channels = 1;
    for (int64_t i = 0; i < desc.rank; ++i) {
        if (desc.input[i] == kUnknown) desc.input[i] = stand_in_size(desc, i);
    }
    if (desc.is_conv() || desc.batch == 0) stand_in_for_empty_input(desc);
    if (layer.short_input) pad_short_input(desc);
    return desc;
}

bool wraps_more_than_once(const ProblemDesc& desc) {
    if (desc.pad_with != Padding::kCircular) return false;
    bool passes_size = false;
    for (int i = 0; i < desc.rank; ++i) {
        const int64_t pad_end = desc.pad_end.value_or(desc.pad)[i];
        if (desc.input[i] == 0 || desc.pad[i] < 0 || pad_end < 0) return false;
        passes_size |= std::max(desc.pad[i], pad_end) > desc.input[i];
    }
    return passes_size;
}

Shape infer_layer_shape(const Network& network, const Node& node, const Layer& layer) {
    const Shape& x = network.shape(node.inputs[kLayerX]);
    if (layer.form == Form::kMean) return mean_shape(layer, x);
    if (!layer.desc.is_conv()) return window_shape(layer, x, {});

    const bool is_linear = layer.form == Form::kLinear;
    const Value& weights = network.values[node.inputs[kLayerWeights]];
    if (is_linear && !layer.weights && (!weights.is_constant() || weights.shape.size() != 2)) {
        fail(Status::kUnsupported, "the weights must be a constant of rank 2");
    }
    require(is_linear || weights.shape.size() == x.size(),
            "the rank of the weights ({}) must be that of x ({})", weights.shape.size(), x.size());
    const Shape shape =
        is_linear ? linear_shape(layer, x, weights.shape) : window_shape(layer, x, weights.shape);
    if (node.inputs[kLayerBias] != kAbsent) {
        const Shape& bias = network.shape(node.inputs[kLayerBias]);
        const Shape channels = {is_linear ? shape.back() : shape[1]};
        if (bias.size() != 1 || (is_known(bias) && is_known(channels) && bias != channels)) {
            fail(Status::kInvalid, "the shape of the bias ({}) must be {}", to_string(bias),
                 to_string(channels));
        }
    }
    return layer.result_axes.empty() ? shape : permuted(shape, layer.result_axes);
}

TensorView as_problem_input(const Layer& layer, const TensorView& x) {
    const size_t rank = layer.desc.rank + 2;
    if (layer.form == Form::kLinear) {
        return with_rank(x, rank).transposed(inverse(channels_last(rank)));
    }
    if (layer.form == Form::kWindow) return x;
    Shape averaged_last = kept_axes(layer, x.rank());
    for (const int64_t axis : layer.axes) averaged_last.push_back(axis);
    return with_rank(x.transposed(averaged_last), rank);
}

TensorView as_problem_result(const Layer& layer, const TensorView& result, size_t x_rank) {
    TensorView view = result;
    if (!layer.result_axes.empty()) view = result.transposed(inverse(layer.result_axes));
    for (size_t i = 0; view.rank() < x_rank; ++i) {  // a mean's axes, where they are not kept
        view.dims.insert(view.dims.begin() + layer.axes[i], 1);
        view.strides.insert(view.strides.begin() + layer.axes[i], 0);
    }
    return as_problem_input(layer, view);
}

}  // namespace convops::core
