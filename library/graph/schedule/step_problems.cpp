#include "graph/schedule/step_problems.hpp"

namespace convops::graph {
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

StepOperand operand_of(const TensorView& view) {
    return {.dtype = view.dtype, .quantization = view.quantization};
}

// It leaves out unit axes, and merges neighbours that every operand steps through as one.
RowProblem row_problem(const Shape& domain, const Shape& reduced_axes,
                       std::span<const TensorView> operands) {
    RowProblem problem{.operand_count = static_cast<int>(operands.size())};
    problem.dims.fill(1);
    std::array<Shape, kMaxStepOperands> strides;
    for (size_t i = 0; i < operands.size(); ++i) {
        problem.operands[i] = operand_of(operands[i]);
        strides[i] = operands[i].broadcast(domain).strides;
    }
    const Shape order = order_of_domain(domain, operands);
    int inner = kMaxRank;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
        if (domain[*axis] == 1) continue;
        const bool is_reduced = std::ranges::count(reduced_axes, *axis) > 0;
        bool merges = inner < kMaxRank && is_reduced == problem.is_reduced[inner];
        for (size_t i = 0; merges && i < operands.size(); ++i) {
            merges = strides[i][*axis] == problem.operands[i].strides[inner] * problem.dims[inner];
        }
        if (!merges) --inner;
        problem.dims[inner] *= domain[*axis];
        problem.is_reduced[inner] = is_reduced;
        for (size_t i = 0; !merges && i < operands.size(); ++i) {
            problem.operands[i].strides[inner] = strides[i][*axis];
        }
    }
    return problem;
}

ResampleProblem resample_problem(const ResampleStep& step, const TensorView& result,
                                 const TensorView& x) {
    ResampleProblem problem{.batch = x.dims[0], .channels = x.dims[1]};
    const size_t missing = problem.axes.size() + 2 - x.rank();
    std::copy_n(step.axes.begin(), x.rank() - 2, problem.axes.begin() + missing);
    for (const auto& [view, operand] : {std::pair{&result, &problem.result}, {&x, &problem.x}}) {
        *operand = operand_of(*view);
        std::copy_n(view->strides.begin(), 2, operand->strides.begin());
        std::copy(view->strides.begin() + 2, view->strides.end(),
                  operand->strides.begin() + 2 + missing);
    }
    return problem;
}

}  // namespace

void describe_operands(std::span<const TensorView> operands, LayerStep& layer) {
    ProblemDesc& desc = layer.desc;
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
    TensorView weights = operands[1 + kLayerWeights];
    if (layer.has_weights_for_each_sample) weights = weights.sliced(0, 0, 1).transposed({1, 2, 0});
    describe_as(Role::kWeights, weights);
    describe_as(Role::kSlopes, operands[1 + kLayerSlopes]);
    describe_as(Role::kBias, operands[1 + kLayerBias]);
    describe_as(Role::kAddend, operands[1 + kLayerAddend]);
    if (desc.is_deformable()) {
        desc.mask = operands[1 + kLayerMask].buffer >= 0;
        describe_as(Role::kOffsets, operands[1 + kLayerOffsets]);
        describe_as(Role::kMask, operands[1 + kLayerMask]);
    }
    if (desc.indices || desc.op == Op::kMaxUnpool) {
        const TensorView& indices = operands[1 + kLayerIndices];
        const TensorView& pooled = operands[desc.indices ? 0 : 1 + kLayerX];
        describe(indices, DType::kI64, indices.has_strides_of(pooled),
                 desc.operands[Role::kIndices]);
    }
}

Shape order_of_domain(const Shape& domain, std::span<const TensorView> operands) {
    const TensorView& largest = *std::ranges::max_element(operands, {}, &TensorView::size);
    return (largest.rank() == domain.size() ? largest : largest.with_rank(domain.size())).order();
}

StepProblem problem_of(const ScheduledStep& step) {
    const std::span operands = step.operands;
    return std::visit(
        Overloaded{[&](const RowStep& rows) {
                       RowProblem problem = row_problem(rows.domain, rows.axes, operands);
                       problem.program = rows.program;
                       return StepProblem{problem};
                   },
                   [&](const LookupStep&) {
                       const RowProblem both = row_problem(operands[0].dims, {}, operands.first(2));
                       return StepProblem{
                           LookupProblem{both.dims, both.operands[0], both.operands[1]}};
                   },
                   [&](const ResampleStep& resample) {
                       return StepProblem{resample_problem(resample, operands[0], operands[1])};
                   },
                   [](const LayerStep&) -> StepProblem {
                       fail(Status::kInternalError, "a layer has a plan, and no kernel of a step");
                   }},
        step.kind);
}

const char* kernel_name_of(const ScheduledStep& step) {
    return std::visit(Overloaded{[](const RowStep& rows) { return rows.kernel_name; },
                                 [](const LookupStep&) { return "lookup"; },
                                 [](const ResampleStep&) { return "upsample"; },
                                 [](const LayerStep&) { return "layer"; }},
                      step.kind);
}

}  // namespace convops::graph
