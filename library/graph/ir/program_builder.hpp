// Writes a row program, one value at a time.
#pragma once

#include <optional>
#include <vector>

#include "core/steps/row_program.hpp"

namespace convops::graph {

using namespace core;

// A value that is asked for twice is computed once, and one that no store needs is left out.
class ProgramBuilder {
public:
    ProgramBuilder() { code_.reserve(kMaxInstructions); }

    Register load(size_t operand);
    Register constant(float value);
    Register map(Function function, Register a, Register b = 0, Register c = 0);
    Register activate(const Epilogue& activation, Register x);
    Register reduce(Reduction reduction, Register x);
    void store(size_t operand, Register x);

    Register add(Register a, Register b) { return map(Function::kAdd, a, b); }
    Register subtract(Register a, Register b) { return map(Function::kSubtract, a, b); }
    Register multiply(Register a, Register b) { return map(Function::kMultiply, a, b); }
    Register divide(Register a, Register b) { return map(Function::kDivide, a, b); }

    // 1 / sqrt(x + epsilon)
    Register inverse_root(Register x, float epsilon);

    // Any instruction, whose arguments are registers of this program.
    Register append(const Instruction& instruction);

    // Empty if it would be too long.
    std::optional<RowProgram> finish() const;

private:
    std::optional<Register> small_power(Register base, Register exponent);
    std::optional<Register> source_of_squared_deviation(Register square) const;

    std::vector<Instruction> code_;
};

}  // namespace convops::graph
