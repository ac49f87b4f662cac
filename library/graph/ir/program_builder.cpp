#include "graph/ir/program_builder.hpp"

#include <algorithm>
#include <bit>

namespace convops::graph {
namespace {

using enum Instruction::Kind;

// Unlike ==, it tells the two zeros apart.
bool is_same_instruction(const Instruction& a, const Instruction& b) {
    return a == b && std::bit_cast<uint32_t>(a.value) == std::bit_cast<uint32_t>(b.value);
}

}  // namespace

Register ProgramBuilder::append(const Instruction& instruction) {
    const auto known = std::ranges::find_if(
        code_, [&](const Instruction& other) { return is_same_instruction(other, instruction); });
    if (known != code_.end()) return static_cast<Register>(known - code_.begin());
    code_.push_back(instruction);
    return static_cast<Register>(code_.size() - 1);
}

Register ProgramBuilder::load(size_t operand) {
    return append({.kind = kLoad, .operand = static_cast<int8_t>(operand)});
}

Register ProgramBuilder::constant(float value) {
    return append({.kind = kConstant, .value = value});
}

// Exporters write squares and cubes as powers.
std::optional<Register> ProgramBuilder::small_power(Register base, Register exponent) {
    if (code_[exponent].kind != kConstant) return std::nullopt;
    const float power = code_[exponent].value;
    if (power == -1) return divide(constant(1), base);
    if (power == 1) return base;
    if (power == 2) return multiply(base, base);
    if (power == 3) return multiply(multiply(base, base), base);
    return std::nullopt;
}

Register ProgramBuilder::map(Function function, Register a, Register b, Register c) {
    if (function == Function::kPower) {
        if (const std::optional<Register> product = small_power(a, b)) return *product;
    }
    return append({.kind = kMap, .function = function, .arguments = {a, b, c}});
}

Register ProgramBuilder::activate(const Epilogue& activation, Register x) {
    return append({.kind = kActivate, .arguments = {x}, .activation = activation});
}

// The x of (x - its mean) * (x - its mean).
std::optional<Register> ProgramBuilder::source_of_squared_deviation(Register square) const {
    const auto is_map = [&](Register value, Function function) {
        return code_[value].kind == kMap && code_[value].function == function;
    };
    const Register deviation = code_[square].arguments[0];
    if (!is_map(square, Function::kMultiply) || code_[square].arguments[1] != deviation ||
        !is_map(deviation, Function::kSubtract)) {
        return std::nullopt;
    }
    const Register x = code_[deviation].arguments[0];
    const Instruction mean{.kind = kReduce, .reduction = Reduction::kMean, .arguments = {x}};
    return code_[code_[deviation].arguments[1]] == mean ? std::optional(x) : std::nullopt;
}

Register ProgramBuilder::reduce(Reduction reduction, Register x) {
    // A variance takes no pass of its own beside the mean.
    if (reduction == Reduction::kMean) {
        if (const auto source = source_of_squared_deviation(x)) {
            return reduce(Reduction::kVariance, *source);
        }
    }
    return append({.kind = kReduce, .reduction = reduction, .arguments = {x}});
}

void ProgramBuilder::store(size_t operand, Register x) {
    append({.kind = kStore, .operand = static_cast<int8_t>(operand), .arguments = {x}});
}

Register ProgramBuilder::inverse_root(Register x, float epsilon) {
    const Register root = map(Function::kSqrt, add(x, constant(epsilon)));
    return divide(constant(1), root);
}

std::optional<RowProgram> ProgramBuilder::finish() const {
    constexpr size_t kRegisterCount = INT8_MAX + 1;
    std::array<bool, kRegisterCount> is_needed{};
    for (size_t i = code_.size(); i-- > 0;) {
        is_needed[i] |= code_[i].kind == kStore;
        for (int k = 0; is_needed[i] && k < code_[i].argument_count(); ++k) {
            is_needed[code_[i].arguments[k]] = true;
        }
    }
    if (std::ranges::count(is_needed, true) > kMaxInstructions) return std::nullopt;

    RowProgram program;
    std::array<Register, kRegisterCount> renamed{};
    for (size_t i = 0; i < code_.size(); ++i) {
        if (!is_needed[i]) continue;
        renamed[i] = static_cast<Register>(program.size);
        Instruction& kept = program.instructions[program.size++];
        kept = code_[i];
        for (int k = 0; k < kept.argument_count(); ++k) {
            kept.arguments[k] = renamed[kept.arguments[k]];
        }
    }
    return program;
}

}  // namespace convops::graph
