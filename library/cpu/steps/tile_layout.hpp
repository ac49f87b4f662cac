// Which two axes of a row problem make its tiles, and how large those are.
#pragma once

#include <optional>

#include "core/steps/row_program.hpp"

namespace convops::cpu {

using namespace core;

inline constexpr int64_t kMostGatheredFloats = 2048;  // in a tile
inline constexpr int kNoAxis = -1;                    // it has the size 1

// In a problem with rows, one of the two axes is reduced and the other is kept.
//
// The columns may also take in the whole of all the axes after their own. With rows, that is one
// reduced axis, as in a channels-last group norm: the columns are reduced apart, and their totals
// are merged at the end. Without, they are the short axes of a shuffle such as depth-to-space.
struct TileLayout {
    int column_axis = kMaxRank - 1;  // in the lanes
    int row_axis = kNoAxis;
    int64_t folded = 1;   // the size of those further axes
    int64_t columns = 1;  // with them
    int64_t rows = 1;
    int64_t pitch = 1;  // in scratch
    bool has_rows = false;
    bool reduces_columns = false;
    bool is_packed = false;     // scratch has no gaps, so a vector may hold several short rows
    bool gathers = false;       // scattered inputs are loaded by a list of their columns' offsets
    bool holds_rows = true;     // a tile has the whole of each row that it touches
    double element_cycles = 0;  // a rough time for each element, with the operands in cache

    constexpr bool has_groups() const { return has_rows && folded > 1; }

    // A tile's size along an axis, or more.
    constexpr int64_t block_along(int axis) const {
        if (axis == column_axis) return folded == 1 ? columns : columns / folded;
        if (axis == row_axis) return rows;
        return axis > column_axis ? folded : 1;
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

// From column to column. Empty if the operand does not step evenly through the folded axes.
constexpr std::optional<int64_t> column_step(const RowProblem& problem, const TileLayout& layout,
                                             int operand) {
    if (layout.folded == 1) return stride_along(problem, operand, layout.column_axis);
    const Dims& strides = problem.operands[operand].strides;
    for (int axis = layout.column_axis; axis + 1 < kMaxRank; ++axis) {
        if (strides[axis] != strides[axis + 1] * problem.dims[axis + 1]) return {};
    }
    return strides.back();
}

// Whether a layout that gathers does so for this input.
constexpr bool is_scattered(const RowProblem& problem, const TileLayout& layout, int operand) {
    const std::optional<int64_t> step = column_step(problem, layout, operand);
    const int64_t pitch = stride_along(problem, operand, layout.row_axis);
    return !step || (*step != 0 && (*step != 1 || (pitch != 0 && pitch != layout.columns)));
}

// How many neighbouring elements of a scattered input are moved as one.
constexpr int64_t gathered_run(const RowProblem& problem, int operand) {
    constexpr int64_t kMostBytes = 16;
    const StepOperand& x = problem.operands[operand];
    const int64_t size = problem.dims.back();
    return x.strides.back() == 1 ? std::min(size & -size, kMostBytes / size_of(x.dtype)) : 1;
}

// The layout with the least estimated time. A tile has about `tile_elements`, but for long rows.
TileLayout choose_layout(const RowProblem& problem, int64_t lanes, int64_t tile_elements,
                         int64_t l2_bytes);

// The same for a problem with no rows, with its innermost axis in the lanes.
TileLayout innermost_layout(const RowProblem& problem, int64_t lanes, int64_t tile_elements);

}  // namespace convops::cpu
