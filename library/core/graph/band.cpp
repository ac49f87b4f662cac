#include "core/graph/band.hpp"

#include "core/graph/step_problems.hpp"

namespace convops::core {
namespace {

// Depthwise layers, pools and elementwise ops load about as much as they compute.
constexpr double kWorkPerLoadedTap = 3;

// A larger tensor is of no practical size, and is left alone.
constexpr int64_t kMaxBandedElements = int64_t{1} << 40;

}  // namespace

std::optional<BandableStep> BandableStep::of(const ScheduledStep& step) {
    if (step.operands[0].rank() <= kRowAxis || step.operands[0].size() > kMaxBandedElements) {
        return std::nullopt;
    }
    BandableStep made(step);
    const auto* layer = std::get_if<LayerProblem>(&step.problem);
    if (layer ? made.adopt_layer(*layer) : made.adopt_elementwise()) return made;
    return std::nullopt;
}

bool BandableStep::adopt_layer(const LayerProblem& layer) {
    const ProblemDesc& desc = layer.desc;
    // The overhang of ceil_mode would count as padding in a band's average.
    const bool is_pool = desc.op == Op::kMaxPool || (desc.op == Op::kAvgPool && !desc.ceil_mode);
    if (!is_pool && (desc.op != Op::kConv || !layer.weights)) return false;
    if (desc.pad_with != Padding::kZeros) return false;
    window_ = {.in = desc.input[0],
               .kernel = desc.kernel[0],
               .stride = desc.stride[0],
               .dilation = desc.dilation[0],
               .pad = desc.pad[0]};
    // Every window must span a row of the input.
    const int64_t last_origin = window_.origin(result().dims[kRowAxis] - 1);
    if (window_.pad >= window_.extent() || last_origin >= window_.in || (*desc.pad_end)[0] < 0) {
        return false;
    }

    const int64_t depth = is_pool ? 1 : desc.in_channels / desc.groups;
    const int64_t taps = element_count({desc.kernel.begin(), desc.kernel.begin() + desc.rank});
    work_per_element_ =
        static_cast<double>(taps) * (depth == 1 ? kWorkPerLoadedTap : static_cast<double>(depth));
    if (!is_pool) weight_bytes_ = taps * depth * desc.out_channels * size_of(desc.dtype);
    return true;
}

// The samples and the rows are the result's two outermost axes.
bool BandableStep::adopt_elementwise() {
    const auto* chain = std::get_if<ElementwiseProblem>(&std::get<NodeProblem>(step_.problem).kind);
    if (!chain) return false;
    const Shape dims = result().dims;
    Shape axes = result().order();
    std::swap(axes[1], axes[kRowAxis]);
    transposed_ = step_.operands;
    for (TensorView& operand : transposed_) operand = operand.broadcast(dims).transposed(axes);
    window_.in = result().dims[kRowAxis];
    work_per_element_ = kWorkPerLoadedTap * (chain->op_count + 1);
    return true;
}

BandableStep::CutSizes BandableStep::sizes_of_cut(Range result_rows) const {
    const Range source = rows_of(1, result_rows);
    return {result_rows.size(), source.size(), source.begin - window_.origin(result_rows.begin)};
}

ScheduledStep BandableStep::cut(Range result_rows) const {
    ScheduledStep step = step_;
    if (!transposed_.empty()) step.operands = transposed_;
    for (size_t i = 0; i < step.operands.size(); ++i) {
        if (!has_rows(i)) continue;
        step.operands[i].dims[kSampleAxis] = 1;
        step.operands[i].dims[kRowAxis] = rows_of(i, result_rows).size();
    }
    const Range source = rows_of(1, result_rows);
    const int64_t pad = source.begin - window_.origin(result_rows.begin);
    if (auto* layer = std::get_if<LayerProblem>(&step.problem)) {
        ProblemDesc& desc = layer->desc;
        desc.batch = 1;
        desc.input[0] = source.size();
        desc.pad[0] = pad;
        (*desc.pad_end)[0] = window_.origin(result_rows.end - 1) + window_.extent() - source.end;
        describe_operands(step.operands, desc);
    } else {
        auto& chain = std::get<ElementwiseProblem>(std::get<NodeProblem>(step.problem).kind);
        chain = elementwise_step(std::span(chain.ops).first(chain.op_count), step.operands);
    }
    return step;
}

}  // namespace convops::core
