#include "core/verify/step_reference.hpp"

#include <vector>

namespace convops::core {
namespace {

// A back end may fold the scales of 8-bit operands together, and so round at other points.
constexpr double kCodeRoundoffs = 4;
constexpr double kCodeSlackSteps = 0x1p-12;

Estimate read_operand(const StepOperand& operand, const void* data, int64_t offset) {
    if (is_float(operand.dtype)) return {load_element(data, operand.dtype, offset), 0, true};
    const auto [scale, zero_point] = operand.quantization;
    const double value =
        (static_cast<double>(load_integer(data, operand.dtype, offset)) - zero_point) * scale;
    int exponent = 0;
    const bool is_exact =
        std::frexp(scale, &exponent) == 0.5F && static_cast<float>(value) == value;
    return within_f32(value, is_exact ? 0 : kCodeRoundoffs * kRoundoff * std::abs(value));
}

int64_t element_count(const Dims& dims) {
    int64_t count = 1;
    for (const int64_t size : dims) count *= size;
    return count;
}

// The sizes of the axes that are reduced, or of the others, with 1 for the rest.
Dims dims_where(const RowProblem& problem, bool is_reduced) {
    Dims dims = problem.dims;
    for (int axis = 0; axis < kMaxRank; ++axis) {
        if (problem.is_reduced[axis] != is_reduced) dims[axis] = 1;
    }
    return dims;
}

Dims dims_of(const ResampleProblem& problem) {
    const auto& [depth, height, width] = problem.axes;
    return {problem.batch, problem.channels, depth.out, height.out, width.out, 1};
}

void evaluate(const RowProblem& problem, const StepBuffers& buffers, const VisitElement& visit) {
    const LoadElement load = [&](int operand, int64_t offset) {
        return read_operand(problem.operands[operand], buffers[operand], offset);
    };
    const int64_t rows = element_count(dims_where(problem, false));
    for (int64_t row = 0; row < rows; ++row) evaluate_row(problem, row, load, visit);
}

void evaluate(const LookupProblem& problem, const StepBuffers& buffers, const VisitElement& visit) {
    for (int64_t i = 0; i < element_count(problem.dims); ++i) {
        const int32_t byte =
            load_integer(buffers[1], DType::kU8, problem.x.offset(problem.dims, kMaxRank, i));
        visit({0,
               problem.result.offset(problem.dims, kMaxRank, i),
               {problem.result.load(buffers[2], byte)}});
    }
}

Estimate interpolate(const ResampleProblem& problem, const LoadElement& load, int64_t first,
                     const std::array<SourceTaps, 3>& taps) {
    const auto& [planes, lines, pixels] = taps;
    const Dims& strides = problem.x.strides;
    double sum = 0;
    double size = 0;
    double error = 0;
    const int count = planes.count * lines.count * pixels.count;
    for (int i = 0; i < count; ++i) {
        const int p = i / (lines.count * pixels.count);
        const int l = i / pixels.count % lines.count;
        const int w = i % pixels.count;
        const Estimate x =
            load(1, first + planes.positions[p] * strides[2] + lines.positions[l] * strides[3] +
                        pixels.positions[w] * strides[4]);
        const double weight = double{planes.weights[p]} * lines.weights[l] * pixels.weights[w];
        if (count == 1) return x;
        // A back end may leave out a tap whose weight has been rounded to zero.
        if (weight == 0 && !std::isfinite(x.value)) return kInconclusive;
        sum += weight * x.value;
        size += std::isfinite(x.value) ? std::abs(weight * x.value) : 0;
        error += std::abs(weight) * x.error;
    }
    const double roundoffs = 2 * (planes.count + lines.count + pixels.count);
    if (2 * size > std::numeric_limits<float>::max()) return kInconclusive;
    return within_f32(sum,
                      error + roundoffs * kRoundoff * size + std::numeric_limits<float>::min());
}

void evaluate(const ResampleProblem& problem, const StepBuffers& buffers,
              const VisitElement& visit) {
    const LoadElement load = [&](int, int64_t offset) {
        return read_operand(problem.x, buffers[1], offset);
    };
    const int64_t count = element_count(dims_of(problem));
    for (int64_t i = 0; i < count; ++i) visit(evaluate_resampled(problem, i, load));
}

}  // namespace

void evaluate_row(const RowProblem& problem, int64_t row, const LoadElement& load,
                  const VisitElement& visit) {
    const Dims kept = dims_where(problem, false);
    const Dims reduced = dims_where(problem, true);
    const int64_t length = element_count(reduced);
    // A register that has one value for each row holds just that.
    std::array<std::vector<Estimate>, kMaxInstructions> registers;
    for (int i = 0; i < problem.program.size; ++i) {
        const Instruction& step = problem.program.instructions[i];
        const auto argument = [&](int k, int64_t element) {
            const std::vector<Estimate>& values = registers[step.arguments[k]];
            return values[values.size() == 1 ? 0 : element];
        };
        const StepOperand& operand = problem.operands[step.operand];
        const int64_t first = operand.offset(kept, kMaxRank, row);
        const auto offset = [&](int64_t element) {
            return first + operand.offset(reduced, kMaxRank, element);
        };
        using enum Instruction::Kind;
        bool varies = step.kind == kReduce;
        for (int k = 0; k < step.argument_count(); ++k) {
            varies = varies || registers[step.arguments[k]].size() > 1;
        }
        for (int axis = 0; axis < kMaxRank && (step.kind == kLoad || step.kind == kStore); ++axis) {
            varies = varies || (reduced[axis] > 1 && operand.strides[axis] != 0);
        }
        std::vector<Estimate>& values = registers[i];
        values.resize(varies ? length : 1);
        for (int64_t e = 0; e < std::ssize(values); ++e) {
            std::array<Estimate, kMaxArguments> x{};
            for (int k = 0; k < step.argument_count(); ++k) x[k] = argument(k, e);
            switch (step.kind) {
                case kLoad:
                    values[e] = load(step.operand, offset(e));
                    break;
                case kConstant:
                    values[e] = {step.value, 0, true};
                    break;
                case kMap:
                    values[e] = estimate(step.function, std::span(x).first(arity(step.function)));
                    break;
                case kActivate:
                    values[e] = estimate(step.activation, x[0]);
                    break;
                case kReduce:
                    values[e] = x[0];
                    break;
                case kStore:
                    visit({step.operand, offset(e), x[0]});
            }
        }
        if (step.kind == kReduce) values = {estimate(step.reduction, values)};
    }
}

ExpectedElement evaluate_resampled(const ResampleProblem& problem, int64_t index,
                                   const LoadElement& load) {
    const auto& [depth, height, width] = problem.axes;
    const Dims dims = dims_of(problem);
    const std::array taps{depth.taps(index / (height.out * width.out) % depth.out),
                          height.taps(index / width.out % height.out),
                          width.taps(index % width.out)};
    const int64_t first = problem.x.offset(dims, 2, index / (depth.out * height.out * width.out));
    return {0, problem.result.offset(dims, kMaxRank, index),
            interpolate(problem, load, first, taps)};
}

void evaluate_step(const StepProblem& problem, const StepBuffers& buffers,
                   const VisitElement& visit) {
    std::visit([&](const auto& kind) { evaluate(kind, buffers, visit); }, problem.kind);
}

const StepOperand& step_operand(const StepProblem& problem, int index) {
    static constexpr StepOperand kTable{.dtype = DType::kU8};
    const auto find = [&]<class Kind>(const Kind& kind) -> const StepOperand& {
        if constexpr (std::is_same_v<Kind, RowProblem>) {
            return kind.operands[index];
        } else {
            if (index > 1) return kTable;
            return index == 0 ? kind.result : kind.x;
        }
    };
    return std::visit(find, problem.kind);
}

// Rounding is monotonic, so the two ends of the estimate bound what is stored.
bool admits(const Estimate& real, const StepOperand& operand, const void* data, int64_t offset) {
    if (!real.is_conclusive()) return true;
    double error = real.error;
    if (is_int8(operand.dtype)) error += kCodeSlackSteps * operand.quantization.scale;
    const auto as_stored = [&](double value) {
        const auto single = static_cast<float>(value);
        if (operand.dtype == DType::kF16) return apply(Function::kRoundToF16, single);
        if (operand.dtype == DType::kBF16) return apply(Function::kRoundToBf16, single);
        if (operand.dtype == DType::kF32) return single;
        return static_cast<float>(operand.quantization.to_code(single, operand.dtype));
    };
    const float found = load_element(data, operand.dtype, offset);
    const float low = as_stored(real.value - error);
    if (std::isnan(low)) return std::isnan(found);
    return low <= found && found <= as_stored(real.value + error);
}

}  // namespace convops::core
