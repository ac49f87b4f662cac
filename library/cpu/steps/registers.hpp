// What the tile compiler knows of each register of a row program, and the runs of instructions that
// one op can stand for.
#pragma once

#include "cpu/kernels/steps/args.hpp"
#include "cpu/steps/tile_layout.hpp"

namespace convops::cpu {

// The axes of a tile that a value varies along, as bits. Where the columns have groups, kRowsForm
// has a value for each of those.
enum Form : int8_t { kSingleForm, kColumnsForm, kRowsForm, kTileForm };

// The form of a value that each row of the problem has one of.
constexpr Form kept_form(const TileLayout& layout) {
    return layout.reduces_columns || layout.has_groups() ? kRowsForm : kColumnsForm;
}

struct RegisterFacts {
    Form form = kSingleForm;
    bool is_per_row = true;
    int8_t depth = 0;  // the reductions that must run, one after another, before it is known
    int8_t uses = 0;
};

struct Chain {
    ChainShape shape;
    std::array<Register, kMaxTileArguments> arguments{};
    float low = -INFINITY;
    float high = INFINITY;
};

class Registers {
public:
    Registers(const RowProblem& problem, const TileLayout& layout);

    Register size() const { return static_cast<Register>(program_.size); }
    const RegisterFacts& operator[](Register index) const { return facts_[index]; }
    const Instruction& instruction(Register index) const { return program_.instructions[index]; }

    // Whether `inner` is that function, and can be worked out within the op that makes `outer`.
    bool folds_into(Register outer, Register inner, Function function) const;

    // The longest chain that ends in this register, if it is a sum, difference, product or clamp.
    std::optional<Chain> chain_to(Register last) const;

    // The variance of the register that this mean is of, if the program takes one. Else itself.
    Register moments_for(Register reduction) const;

private:
    const RowProgram& program_;
    std::array<RegisterFacts, kMaxInstructions> facts_{};
};

}  // namespace convops::cpu
