#include "graph/ir/layer.hpp"

namespace convops::graph {

Shape Layer::infer(const Inputs& inputs) const {
    const Shape shape = infer_result(inputs);
    if (inputs.has(kLayerBias)) {
        const Shape& bias = inputs.shape(kLayerBias);
        const Shape channels = {shape[input_channel_axis(shape.size())]};
        if (bias.size() != 1 || !agree(bias[0], channels[0])) {
            fail(Status::kInvalid, "the shape of the bias ({}) must be {}", to_string(bias),
                 to_string(channels));
        }
    }
    const Shape result = result_axes.empty() ? shape : permuted(shape, result_axes);
    if (inputs.has(kLayerAddend) &&
        !std::ranges::equal(inputs.shape(kLayerAddend), result, agree)) {
        fail(Status::kInvalid,
             "the parts of x give results of the shapes {} and {}, which must be the same",
             to_string(inputs.shape(kLayerAddend)), to_string(result));
    }
    return result;
}

Shape Layer::order(const InputViews& inputs) const {
    const size_t rank = inputs.result_shape().size();
    const Shape own = with_innermost(row_major(rank), input_channel_axis(rank));
    return result_axes.empty() ? own : permuted(inverse(result_axes), own);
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

}  // namespace convops::graph
