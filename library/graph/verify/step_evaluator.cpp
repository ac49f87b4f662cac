#include "graph/verify/step_evaluator.hpp"

#include "graph/schedule/step_problems.hpp"
#include "graph/verify/layer_estimate.hpp"
#include "graph/verify/rounding.hpp"

namespace convops::graph {
namespace {

// A kernel on codes folds the scales and the zero points together, and so rounds at other points:
// by this many roundoffs of the codes' range, or of a scale.
constexpr double kRescaleRoundoffs = 4;

// It keeps the step's own axes, so it does not depend on how a plan merges them.
RowProblem plain_problem(const RowStep& rows, std::span<const TensorView> operands) {
    RowProblem problem{.operand_count = static_cast<int>(operands.size()), .program = rows.program};
    const size_t first = kMaxRank - rows.domain.size();
    problem.dims.fill(1);
    std::ranges::copy(rows.domain, problem.dims.begin() + first);
    for (const int64_t axis : rows.axes) problem.is_reduced[first + axis] = true;
    for (size_t i = 0; i < operands.size(); ++i) {
        std::ranges::copy(operands[i].broadcast(rows.domain).strides,
                          problem.operands[i].strides.begin() + first);
    }
    return problem;
}

StepEvaluator evaluator_of_rows(const ScheduledStep& step, const RowStep& rows) {
    const std::string_view op = step.node->op;
    const bool rescales = op == "quantize" || op == "dequantize";
    return [&step, &rows, rescales, problem = plain_problem(rows, step.operands)](
               const Shape& position, const LoadElement& load, const VisitElement& visit) {
        const auto load_as_f32 = [&](int operand, int64_t offset) {
            Estimate x = load(operand, offset);
            const DType dtype = step.operands[operand].dtype;
            if (dtype == DType::kS32) x = stored_as(x, DType::kF32);
            if (!rescales || !std::isfinite(x.value)) return x;
            const double size = is_int8(dtype) ? kCodeCount : std::abs(x.value);
            return Estimate{x.value, x.error + kRescaleRoundoffs * kRoundoff * size};
        };
        Shape in_rows = position;
        for (const int64_t axis : rows.axes) in_rows[axis] = 0;
        const int64_t row = index_of(in_rows, reduced(rows.domain, rows.axes));
        evaluate_row(problem, row, std::ref(load_as_f32), visit);
    };
}

StepEvaluator evaluator_of_lookup(const ScheduledStep& step) {
    return [&step](const Shape& position, const LoadElement& load, const VisitElement& visit) {
        const int64_t index = index_of(position, step.operands[0].dims);
        const Estimate code = load(1, offset_of(index, step.operands[1]));
        const auto byte = static_cast<uint8_t>(static_cast<int32_t>(code.value));
        visit({0, offset_of(index, step.operands[0]),
               code.error == 0 ? load(2, byte) : kInconclusive});
    };
}

StepEvaluator evaluator_of_resampling(const ScheduledStep& step) {
    return [&step, problem = std::get<ResampleProblem>(problem_of(step).kind)](
               const Shape& position, const LoadElement& load, const VisitElement& visit) {
        visit(evaluate_resampled(problem, index_of(position, step.operands[0].dims), load));
    };
}

StepEvaluator evaluator_of_layer(const ScheduledStep& step, const Arithmetic& arithmetic) {
    return [&step, layer = LayerEstimator(step, arithmetic)](
               const Shape& position, const LoadElement& load, const VisitElement& visit) mutable {
        const TensorView& result = step.operands[0];
        const int64_t index = index_of(position, result.dims);
        visit({0, offset_of(index, result), layer.at(position, load)});
        if (const TensorView* indices = step.written_indices()) {
            visit({1 + kLayerIndices, offset_of(index, *indices), layer.index_at(position, load)});
        }
    };
}

}  // namespace

StepEvaluator evaluator_of(const ScheduledStep& step, const Arithmetic& arithmetic) {
    return std::visit(
        Overloaded{[&](const LayerStep&) { return evaluator_of_layer(step, arithmetic); },
                   [&](const RowStep& rows) { return evaluator_of_rows(step, rows); },
                   [&](const LookupStep&) { return evaluator_of_lookup(step); },
                   [&](const ResampleStep&) { return evaluator_of_resampling(step); }},
        step.kind);
}

std::vector<TensorView> results_of(const ScheduledStep& step) {
    const auto* rows = std::get_if<RowStep>(&step.kind);
    if (const TensorView* indices = step.written_indices()) return {step.operands[0], *indices};
    if (!rows) return {step.operands[0]};
    std::vector<TensorView> results;
    for (const Instruction& instruction : rows->program) {
        if (instruction.kind != Instruction::Kind::kStore) continue;
        results.push_back(step.operands[instruction.operand].broadcast(rows->domain));
    }
    return results;
}

}  // namespace convops::graph
