// Which two axes of a row problem make its tiles, and how large those are.
#pragma once

#include "core/steps/row_program.hpp"

namespace convops::cpu {

using namespace core;

inline constexpr int kNoAxis = -1;  // it has the size 1

// In a problem with rows, one of the two axes is reduced and the other is kept.
struct TileLayout {
    int column_axis = kMaxRank - 1;  // in the lanes
    int row_axis = kNoAxis;
    int64_t columns = 1;
    int64_t rows = 1;
    int64_t pitch = 1;  // in scratch
    bool has_rows = false;
    bool reduces_columns = false;
    bool is_packed = false;     // scratch has no gaps, so a vector may hold several short rows
    bool holds_rows = true;     // a tile has the whole of each row that it touches
    double element_cycles = 0;  // a rough time for each element, with the operands in cache

    constexpr int64_t block_along(int axis) const {
        if (axis == column_axis) return columns;
        return axis == row_axis ? rows : 1;
    }
};

constexpr int64_t size_along(const RowProblem& problem, int axis) {
    return axis == kNoAxis ? 1 : problem.dims[axis];
}

constexpr int64_t stride_along(const RowProblem& problem, int operand, int axis) {
    return size_along(problem, axis) == 1 ? 0 : problem.operands[operand].strides[axis];
}

constexpr bool is_reduced(const RowProblem& problem, int axis) {
    return size_along(problem, axis) > 1 && problem.is_reduced[axis];
}

// Whether the operand has one value for each row.
constexpr bool is_per_row(const RowProblem& problem, int operand) {
    for (int axis = 0; axis < kMaxRank; ++axis) {
        if (is_reduced(problem, axis) && stride_along(problem, operand, axis) != 0) return false;
    }
    return true;
}

// The layout with the least estimated time. A tile has about `tile_elements`, but for long rows.
TileLayout choose_layout(const RowProblem& problem, int64_t lanes, int64_t tile_elements,
                         int64_t l2_bytes);

// The same for a problem with no rows, with its innermost axis in the lanes.
TileLayout innermost_layout(const RowProblem& problem, int64_t lanes, int64_t tile_elements);

}  // namespace convops::cpu
