#include "core/graph/step_problems.hpp"

namespace convops::core {
namespace {

bool is_dense(const TensorView& view, Layout layout) {
    const size_t rank = view.rank();
    const bool channels_first = layout == Layout::kChannelsFirst || rank < 2;
    int64_t step = 1;
    const auto comes_next = [&](size_t axis) {
        const bool fits = view.dims[axis] <= 1 || view.strides[axis] == step;
        step *= std::max<int64_t>(view.dims[axis], 1);
        return fits;
    };
    if (!channels_first && !comes_next(1)) return false;
    for (size_t axis = rank; axis-- > 0;) {
        if ((channels_first || axis != 1) && !comes_next(axis)) return false;
    }
    return true;
}

// Says only how the view differs from what it inherits, so that the problem reads as a person's
// would.
void describe(const TensorView& view, DType inherited, bool inherits_strides,
              OperandDesc& operand) {
    operand = {.dtype = view.dtype == inherited ? DType::kDefault : view.dtype};
    if (inherits_strides) return;
    if (is_dense(view, Layout::kChannelsLast)) {
        operand.layout = Layout::kChannelsLast;
    } else if (is_dense(view, Layout::kChannelsFirst)) {
        operand.layout = Layout::kChannelsFirst;
    } else {
        operand.strides.assign(view.strides.begin(), view.strides.end());
    }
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
        if (role == Role::kAddend) {
            describe(view, operands[0].dtype, view.has_strides_of(operands[0]),
                     desc.operands[role]);
        } else {
            describe(view, desc.dtype, is_dense(view, Layout::kChannelsLast), desc.operands[role]);
        }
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
