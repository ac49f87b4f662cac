// A row program: straight-line code on the elements of some tensors, with reductions along their
// rows. A row is the elements that differ only in the reduced axes. All arithmetic is in f32.
//
// Instruction i writes register i. A reduction's register has one value for each row. So has a
// constant, a load with strides of zero on the reduced axes, and any register that is computed from
// such registers alone. With no reduced axis, a row is one element. Softmax is
//
//     r0 = load 1      r1 = max r0       r2 = r0 - r1     r3 = exp r2
//     r4 = sum r3      r5 = r3 / r4      store r5 to 0
//
// These are plain values, which GPU kernels take as parameters.
#pragma once

#include <array>

#include "core/problem/epilogue.hpp"
#include "core/steps/functions.hpp"
#include "core/steps/operand.hpp"

namespace convops::core {

inline constexpr int kMaxInstructions = 32;

using Register = int8_t;

struct Instruction {
    enum class Kind : int8_t {
        kLoad,      // of `operand`
        kConstant,  // `value`
        kMap,       // `function` of its arguments
        kActivate,  // `activation` of its argument, whose alpha and beta are 1. It is no PReLU
        kReduce,    // `reduction` of its argument along the row
        kStore,     // of its argument to `operand`. It writes no register
    };

    Kind kind = Kind::kLoad;
    Function function{};
    Reduction reduction{};
    int8_t operand = 0;
    std::array<Register, kMaxArguments> arguments{};
    float value = 0;
    Epilogue activation{};

    constexpr int argument_count() const {
        if (kind == Kind::kLoad || kind == Kind::kConstant) return 0;
        return kind == Kind::kMap ? arity(function) : 1;
    }

    bool operator==(const Instruction&) const = default;
};

// An operand is loaded or stored, never both, and operand 0 is stored. Every register is read.
struct RowProgram {
    std::array<Instruction, kMaxInstructions> instructions{};
    int size = 0;

    constexpr const Instruction* begin() const { return instructions.data(); }
    constexpr const Instruction* end() const { return instructions.data() + size; }
};

// An operand that is loaded may be broadcast along any axis. One that is stored has strides of zero
// on the reduced axes if its register has one value for each row, and no other such stride. Operand
// 0 may be the same memory as operand 1, if their dtypes and strides are the same.
//
// The axes are in the order of the largest operand's strides, outermost first, so the reduced ones
// may lie anywhere. Neighbours are merged where they can be, and the leading sizes may be 1. No
// size is 0.
struct RowProblem {
    Dims dims{};
    std::array<bool, kMaxRank> is_reduced{};
    std::array<StepOperand, kMaxStepOperands> operands{};
    int operand_count = 0;
    RowProgram program{};
};

// Each byte of the result is the entry that the same byte of x names, in a table of kCodeCount
// bytes. The operands are the result, x, which may be the same memory, and the table. The axes are
// as in a RowProblem.
struct LookupProblem {
    Dims dims{};
    StepOperand result{};
    StepOperand x{};
};

}  // namespace convops::core
