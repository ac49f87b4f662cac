#include "core/graph/step_problems.hpp"

#include "core/graph/layer.hpp"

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
        operand.strides = view.strides;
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
    for (size_t i = 0; i < views.size(); ++i) operands[i].dtype = views[i].dtype;
}

}  // namespace

ProblemDesc layer_step(const Network& network, const Node& node,
                       std::span<const TensorView> operands) {
    const Layer& layer = *node.as<Layer>();
    const auto input = [&](LayerInput which) -> const TensorView& { return operands[1 + which]; };
    const auto usual = [&](const Shape& dims) {
        return TensorView::dense(dims, channels_last(dims.size()), network.dtype);
    };
    const ValueId weights = node.inputs[kLayerWeights];
    ProblemDesc desc = layer_problem(layer, input(kLayerX).dims,
                                     weights == kAbsent ? Shape{} : network.shape(weights));
    desc.dtype = network.dtype;
    desc.layout = Layout::kChannelsLast;

    const size_t x_rank = input(kLayerX).rank();
    const TensorView x = as_problem_input(layer, input(kLayerX));
    const TensorView result = as_problem_result(layer, operands[0], x_rank);
    desc.operands[Role::kInput] = describe(x, usual(x.dims));
    desc.operands[Role::kOutput] = describe(result, usual(result.dims));
    if (layer.weights) {
        desc.operands[Role::kWeights].layout = Layout::kChannelsFirst;
    } else if (weights != kAbsent) {
        desc.operands[Role::kWeights] =
            describe(input(kLayerWeights), usual(input(kLayerWeights).dims));
    }
    desc.bias = node.inputs[kLayerBias] != kAbsent;
    if (desc.bias)
        desc.operands[Role::kBias] = describe(input(kLayerBias), usual(input(kLayerBias).dims));
    desc.addend = node.inputs[kLayerAddend] != kAbsent;
    if (desc.addend) {
        desc.operands[Role::kAddend] =
            describe(as_problem_result(layer, input(kLayerAddend), x_rank), result);
    }
    return desc;
}

ElementwiseProblem elementwise_step(std::span<const ElementOp> ops,
                                    std::span<const TensorView> operands) {
    ElementwiseProblem problem{.op_count = static_cast<int>(ops.size())};
    std::ranges::copy(ops, problem.ops.begin());
    std::vector<TensorView> views;
    for (const TensorView& operand : operands) views.push_back(operand.broadcast(operands[0].dims));
    collapse(views, operands[0].order(), kMaxRank, problem.dims, problem.operands);
    return problem;
}

LayerNormProblem layer_norm_step(const LayerNorm& norm, const TensorView& result,
                                 const TensorView& x) {
    Shape others = result.order();
    std::erase(others, norm.axis);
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
                           {strides[0], strides[1], has_height ? strides[2] : 0, strides.back()}};
    };
    return {.batch = x.dims[0],
            .channels = x.dims[1],
            .height = has_height ? upsample.axis(0, x.dims[2]) : UpsampleAxis{},
            .width = upsample.axis(x.rank() - 3, x.dims.back()),
            .result = operand(result),
            .x = operand(x)};
}

}  // namespace convops::core
