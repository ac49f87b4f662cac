// A row program, compiled to tile ops for one layout.
//
// If a tile holds its rows, the ops are one list. Else each sweep goes over a row's tiles and adds
// to the running totals, and works out again whatever it needs of the earlier ones. Softmax is
//
//     before sweep 0:                          sweep 0:  add max(x) to the totals
//     before sweep 1:  m = finish the max      sweep 1:  add sum(exp(x - m)) to the totals
//     before sweep 2:  s = finish the sum      sweep 2:  store exp(x - m) / s
#pragma once

#include <span>
#include <vector>

#include "cpu/kernels/steps/args.hpp"
#include "cpu/steps/tile_layout.hpp"

namespace convops::cpu {

struct TileProgram {
    std::span<const TileOp> before(int sweep) const { return segment(2 * sweep); }
    std::span<const TileOp> during(int sweep) const { return segment(2 * sweep + 1); }
    // After all the sweeps, if there are any.
    std::span<const TileOp> ending() const { return before(sweeps); }

    std::span<const TileOp> segment(int index) const {
        return {ops.data() + starts[index], ops.data() + starts[index + 1]};
    }

    std::vector<TileOp> ops;
    std::vector<std::vector<int64_t>> gathered_offsets;  // which those ops point to
    std::array<int16_t, 2 * kMaxInstructions + 2> starts{};
    int sweeps = 0;
    int64_t scratch_bytes = 0;
    int64_t totals_bytes = 0;  // of one part of the rows of one tile
};

// Constant i of a program fills line i.
struct alignas(kCacheLineBytes) ConstantLines {
    float lines[kMaxInstructions][kMaxLanes];
};

// The ops point to the problem's operands.
TileProgram compile_tiles(const RowProblem& problem, const TileLayout& layout, const Isa& isa,
                          ConstantLines& constants);

// Where an operand's tile lies.
inline Place operand_place(const RowProblem& problem, const TileLayout& layout, int operand) {
    const int64_t step =
        layout.columns == 1 ? 1 : column_step(problem, layout, operand).value_or(0);
    return {operand, 0, stride_along(problem, operand, layout.row_axis), step};
}

// Gives an op on the whole tile one long row instead, if none of its places has gaps.
void flatten_loop(const RowProblem& problem, const TileLayout& layout, TileOp& op);

}  // namespace convops::cpu
