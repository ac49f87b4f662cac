// An operation that is a row program on its inputs, which broadcast as in NumPy. Neighbours merge
// into one step.
#pragma once

#include <functional>

#include "graph/ir/operation.hpp"
#include "graph/ir/program_builder.hpp"

namespace convops::graph {

// One for each input of a node. That of an absent input is kNoRegister.
using Registers = std::span<const Register>;
inline constexpr Register kNoRegister = -1;

// The axes along which a program reduces, in ascending order, and what it makes of them.
struct Rows {
    Shape axes{};
    bool are_collapsed = false;               // the result has one value for each row
    const char* kernel_name = "elementwise";  // of its step
};

class RowOperation : public Operation {
public:
    explicit RowOperation(const Rows& rows = {}) : rows_(rows) {}

    // Adds its instructions, and returns the result.
    virtual Register write(ProgramBuilder& program, Registers inputs) const = 0;

    // Its one instruction, if that takes its inputs in their order. Else null.
    virtual const Instruction* sole_instruction() const { return nullptr; }

    const Rows& rows() const { return rows_; }

    // The shape to which the inputs broadcast.
    virtual Shape domain(const Inputs& inputs) const;

    Shape infer(const Inputs& inputs) const final;
    void lower(StepBuilder& steps) const override;
    const RowOperation* as_rows() const final { return this; }

private:
    Rows rows_;
};

// The elementwise operations that are one instruction, which passes can recognise.
OperationPtr map_of(Function function);
OperationPtr activation_of(const Epilogue& activation);

// Any other elementwise one.
using Formula = std::function<Register(ProgramBuilder& program, Registers inputs)>;
OperationPtr formula_of(Formula formula);

// Null unless the node is there, and is one instruction.
const Instruction* sole_instruction(const Node* node);

// The same for a function.
std::optional<Function> sole_function(const Node* node);

constexpr bool is_arithmetic(std::optional<Function> function) {
    return function >= Function::kAdd && function <= Function::kDivide;
}

// The operands of a program that is being written: one for each distinct tensor that is no number.
class ProgramInputs {
public:
    ProgramInputs(const Network& network, ProgramBuilder& program)
        : network_(network), program_(program) {}

    // Operand 0 is the result, so these start at 1.
    const std::vector<ValueId>& values() const { return values_; }

    Register read(ValueId value);
    std::vector<Register> read(std::span<const ValueId> values);

private:
    const Network& network_;
    ProgramBuilder& program_;
    std::vector<ValueId> values_;
};

}  // namespace convops::graph
