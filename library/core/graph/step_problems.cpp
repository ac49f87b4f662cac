#include "core/graph/step_problems.hpp"

namespace convops::core {
namespace {

// Says only how the view differs from `inherited`, so that the problem reads as a person's would.
OperandDesc describe(const TensorView& view, const TensorView& inherited) {
    const auto has_order = [&](const Shape& order) {
        return view.has_strides_of(TensorView::dense(view.dims, order, view.dtype));
    };
    OperandDesc operand;
    if (view.dtype != inherited.dtype) operand.dtype = view.dtype;
    if (view.has_strides_of(inherited)) return operand;
    if (has_order(channels_last(view.rank()))) {
        operand.layout = Layout::kChannelsLast;
    } else if (has_order(row_major(view.rank()))) {
        operand.layout = Layout::kChannelsFirst;
    } else {
        operand.strides.assign(view.strides.begin(), view.strides.end());
    }
    return operand;
}

// Lists `axes` at the end of `dims` and of each operand's strides. It leaves out unit axes, and
// merges neighbours that every operand steps through as one.
void collapse(std::span<const TensorView> views, const Shape& axes, int end, Dims& dims,
              std::span<NodeOperand> operands) {
    std::fill_n(dims.begin(), end, 1);
    int inner = end;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        if (views[0].dims[*axis] == 1) continue;
        bool merges = inner < end;
        for (size_t i = 0; merges && i < views.size(); ++i) {
            merges = views[i].strides[*axis] == operands[i].strides[inner] * dims[inner];
        }
        if (!merges) --inner;
        dims[inner] *= views[0].dims[*axis];
        for (size_t i = 0; !merges && i < views.size(); ++i) {
            operands[i].strides[inner] = views[i].strides[*axis];
        }
    }
    for (size_t i = 0; i < views.size(); ++i) {
        operands[i].dtype = views[i].dtype;
        operands[i].quantization = views[i].quantization;
    }
}

}  // namespace

void describe_operands(std::span<const TensorView> operands, ProblemDesc& desc) {
    const auto describe_as = [&](Role role, const TensorView& view) {
        if (view.buffer < 0) return;
        const TensorView usual =
            TensorView::dense(view.dims, channels_last(view.rank()), desc.dtype);
        desc.operands[role] = describe(view, role == Role::kAddend ? operands[0] : usual);
    };
    desc.layout = Layout::kChannelsLast;
    desc.bias = operands[1 + kLayerBias].buffer >= 0;
    desc.addend = operands[1 + kLayerAddend].buffer >= 0;
    if (desc.is_conv()) {
        desc.operands[Role::kWeights].layout = Layout::kChannelsFirst;  // if constant
    }
    describe_as(Role::kOutput, operands[0]);
    describe_as(Role::kInput, operands[1 + kLayerX]);
    describe_as(Role::kWeights, operands[1 + kLayerWeights]);
    describe_as(Role::kBias, operands[1 + kLayerBias]);
    describe_as(Role::kAddend, operands[1 + kLayerAddend]);
}

ElementwiseProblem elementwise_step(std::span<const ElementOp> ops,
                                    std::span<const TensorView> operands) {
    ElementwiseProblem problem{.op_count = static_cast<int>(ops.size())};
    std::ranges::copy(ops, problem.ops.begin());
    std::vector<TensorView> views;
    views.reserve(operands.size());
    for (const TensorView& operand : operands) views.push_back(operand.broadcast(operands[0].dims));
    collapse(views, operands[0].order(), kMaxRank, problem.dims, problem.operands);
    return problem;
}

LayerNormProblem layer_norm_step(const LayerNorm& norm, const TensorView& result,
                                 const TensorView& x) {
    Shape others = result.order();
    others.remove(norm.axis);
    Dims dims{};
    std::array<NodeOperand, 2> operands{};
    collapse(std::array{result, x}, others, kMaxRank - 1, dims, operands);
    dims.back() = x.dims[norm.axis];
    operands[0].strides.back() = result.strides[norm.axis];
    operands[1].strides.back() = x.strides[norm.axis];
    return {dims, operands[0], operands[1], norm.epsilon};
}

UpsampleProblem upsample_step(const Upsample& upsample, const TensorView& result,
                              const TensorView& x) {
    const bool has_height = x.rank() == 4;
    const auto operand = [&](const TensorView& view) {
        const Shape& strides = view.strides;
        return NodeOperand{view.dtype,
                           {strides[0], strides[1], has_height ? strides[2] : 0, strides.back()},
                           view.quantization};
    };
    return {.batch = x.dims[0],
            .channels = x.dims[1],
            .height = has_height ? upsample.axis(0, x.dims[2]) : UpsampleAxis{},
            .width = upsample.axis(x.rank() - 3, x.dims.back()),
            .result = operand(result),
            .x = operand(x)};
}

}  // namespace convops::core
