#include "cpu/steps/codes.hpp"

#include <cstring>

namespace convops::cpu {
namespace {

// Shorter rows are copied sooner as vectors of floats.
constexpr int64_t kLeastCopiedBytes = 16;

void copy_rows(const TileOp& op, const Frame& frame) {
    const auto [rows, columns] = frame.extents[op.loop];
    const int64_t size = size_of(op.operands[0].dtype);
    for (int64_t r = 0; r < rows; ++r) {
        std::memmove(frame.at<std::byte>(op.result) + r * op.result.pitch * size,
                     frame.at<std::byte>(op.arguments[0]) + r * op.arguments[0].pitch * size,
                     columns * size);
    }
}

void look_up_strided(const TileOp& op, const Frame& frame) {
    const auto [rows, columns] = frame.extents[op.loop];
    const Place x = op.arguments[0];
    const Place result = op.result;
    const auto* entries = frame.at<uint8_t>(op.arguments[1]);
    for (int64_t r = 0; r < rows; ++r) {
        const uint8_t* from = frame.at<uint8_t>(x) + r * x.pitch;
        uint8_t* to = frame.at<uint8_t>(result) + r * result.pitch;
        for (int64_t c = 0; c < columns; ++c) to[c * result.step] = entries[from[c * x.step]];
    }
}

bool is_plain_copy(const RowProblem& problem) {
    const StepOperand& result = problem.operands[0];
    const StepOperand& x = problem.operands[1];
    const Instruction& first = problem.program.instructions[0];
    return problem.program.size == 2 && first.kind == Instruction::Kind::kLoad &&
           first.operand == 1 && x.dtype == result.dtype &&
           (is_float(x.dtype) || x.quantization == result.quantization);
}

bool is_clamp(const Instruction& step) {
    const Activation activation = step.activation.activation;
    return step.kind == Instruction::Kind::kActivate &&
           (activation == Activation::kRelu || activation == Activation::kClamp);
}

std::optional<TileOp> as_combination(const RowProblem& problem, const Isa& isa) {
    const auto& steps = problem.program.instructions;
    const Instruction* step = &steps[steps[problem.program.size - 1].arguments[0]];
    float low = -INFINITY;
    float high = INFINITY;
    if (is_clamp(*step)) {
        low = step->activation.activate(low);
        high = step->activation.activate(high);
        step = &steps[step->arguments[0]];
    }
    const Function function = step->function;
    if (step->kind != Instruction::Kind::kMap ||
        (function != Function::kAdd && function != Function::kSubtract &&
         function != Function::kMultiply)) {
        return {};
    }
    const StepOperand& result = problem.operands[0];
    const auto [unit, zero_point] = result.quantization;
    TileOp op{.run = isa.graph->codes->add, .argument_count = 2, .result = {.base = 0}};
    for (int k = 0; k < 2; ++k) {
        const Instruction& load = steps[step->arguments[k]];
        if (load.kind != Instruction::Kind::kLoad) return {};
        op.arguments[k].base = static_cast<uint8_t>(load.operand);
        op.factors[k] = problem.operands[load.operand].quantization.scale / unit;
    }
    if (function == Function::kSubtract) op.factors[1] *= -1;
    if (function == Function::kMultiply) {
        op.run = isa.graph->codes->multiply;
        op.factors[0] *= problem.operands[op.arguments[1].base].quantization.scale;
    }
    constexpr float kMaxFactor = 0x1p100F;  // so that no term overflows
    if (!(std::abs(op.factors[0]) + std::abs(op.factors[1]) < kMaxFactor)) return {};
    op.low = static_cast<float>(result.quantization.to_code(low, result.dtype) - zero_point);
    op.high = static_cast<float>(result.quantization.to_code(high, result.dtype) - zero_point);
    return op;
}

}  // namespace

RowProblem with_exact_copy(RowProblem problem) {
    if (!is_plain_copy(problem) || is_float(problem.operands[0].dtype)) return problem;
    for (StepOperand& operand : problem.operands) {
        operand.quantization.scale = 1;
        if (operand.dtype == DType::kS32) operand.dtype = DType::kF32;
    }
    return problem;
}

std::optional<TileOp> as_op_on_codes(const RowProblem& problem, const Isa& isa) {
    const StepOperand& result = problem.operands[0];
    if (result.dtype == DType::kF32 || std::ranges::count(problem.is_reduced, true) > 0) return {};
    int stores = 0;
    for (const Instruction& step : problem.program) {
        stores += step.kind == Instruction::Kind::kStore ? 1 : 0;
    }
    const auto operands = std::span(problem.operands).first(problem.operand_count);
    const auto is_adjacent = [](const StepOperand& each) { return each.strides.back() == 1; };
    if (stores > 1 || !std::ranges::all_of(operands, is_adjacent)) return {};

    if (is_plain_copy(problem)) {
        if (problem.dims.back() * size_of(result.dtype) < kLeastCopiedBytes) return {};
        return TileOp{.run = copy_rows,
                      .argument_count = 1,
                      .result = {.base = 0},
                      .arguments = {{.base = 1}}};
    }
    const auto has_codes = [](const StepOperand& each) { return is_int8(each.dtype); };
    if (!std::ranges::all_of(operands, has_codes)) return {};
    return as_combination(problem, isa);
}

TileOp lookup_op(const RowProblem& problem, const TileLayout& layout, const Isa& isa) {
    const Place result = operand_place(problem, layout, 0);
    const Place x = operand_place(problem, layout, 1);
    return {.run = result.step == 1 && x.step == 1 ? isa.graph->codes->look_up : look_up_strided,
            .argument_count = 2,
            .result = result,
            .arguments = {x, {.base = 2, .step = 0}}};
}

}  // namespace convops::cpu
