#include "cpu/steps/tile_layout.hpp"

#include "cpu/kernels/steps/args.hpp"
#include "cpu/model/cost.hpp"

namespace convops::cpu {
namespace {

// The width of a tile that is transposed: both of its sides then move whole cache lines.
constexpr int64_t kTransposedColumns = 64;
// The reductions work on this many rows, or vectors of columns, at once.
constexpr int64_t kReducedTogether = 4;
// A tile that is summed down into running totals is this tall, which pays for merging it, and no
// wider than stays in L1.
constexpr int64_t kLeastSummedRows = 32;
constexpr int64_t kMostSummedColumns = 256;
// Rows are held whole if they take this share of L2, so that a few values of them fit.
constexpr int64_t kHeldRowsPerL2 = 4;

constexpr double kTileOpCycles = 25;
constexpr double kTileRowCycles = 2;  // for an op to start a row
constexpr double kFoldRowCycles = 4;  // for a reduction to fold a row's vector, and spread it again

// The size of the fewest equal pieces of at most `most`, in whole grains if it has room for one.
int64_t piece_size(int64_t extent, int64_t most, int64_t grain) {
    if (extent <= most) return extent;
    if (most < grain) return std::max<int64_t>(most, 1);
    return round_up(ceil_div(extent, ceil_div(extent, most / grain * grain)), grain);
}

class LayoutChooser {
public:
    LayoutChooser(const RowProblem& problem, int64_t lanes, int64_t tile_elements, int64_t l2_bytes)
        : problem_(problem), lanes_(lanes), tile_elements_(tile_elements) {
        for (int axis = 0; axis < kMaxRank; ++axis) {
            if (is_reduced(problem, axis)) row_length_ *= problem.dims[axis];
        }
        bool stores_elements = false;
        for (const Instruction& instruction : problem.program) {
            using enum Instruction::Kind;
            maps_ += instruction.kind == kMap || instruction.kind == kActivate ? 1 : 0;
            reductions_ += instruction.kind == kReduce ? 1 : 0;
            if (instruction.kind != kStore) continue;
            is_stored_[instruction.operand] = true;
            stores_elements = stores_elements || !is_per_row(problem, instruction.operand);
        }
        // A program that only takes statistics gains nothing by holding long rows.
        held_elements_ = 2 * tile_elements;
        if (stores_elements) {
            held_elements_ =
                std::max(held_elements_, l2_bytes / kHeldRowsPerL2 / size_of(DType::kF32));
        }
    }

    TileLayout choose(int first_column_axis) const {
        const bool has_rows = row_length_ > 1 || reductions_ > 0;
        TileLayout best{.element_cycles = INFINITY};
        for (int columns = kMaxRank - 1; columns >= first_column_axis; --columns) {
            if (problem_.dims[columns] == 1) continue;
            const bool reduces_columns = is_reduced(problem_, columns);
            bool has_partner = false;
            for (int rows = kMaxRank - 1; rows >= (has_partner ? 0 : kNoAxis); --rows) {
                if (rows != kNoAxis && (rows == columns || problem_.dims[rows] == 1)) continue;
                if (rows != kNoAxis && has_rows && is_reduced(problem_, rows) == reduces_columns) {
                    continue;
                }
                has_partner = true;
                const TileLayout layout = lay_out(columns, rows, has_rows);
                if (layout.element_cycles < best.element_cycles) best = layout;
            }
        }
        return best.element_cycles < INFINITY ? best : lay_out(kMaxRank - 1, kNoAxis, has_rows);
    }

private:
    TileLayout lay_out(int column_axis, int row_axis, bool has_rows) const {
        TileLayout layout{.column_axis = column_axis,
                          .row_axis = row_axis,
                          .has_rows = has_rows,
                          .reduces_columns = is_reduced(problem_, column_axis)};
        const Extent whole{size_along(problem_, row_axis), size_along(problem_, column_axis)};
        bool transposes = false;
        bool has_gaps = false;
        for (int i = 0; i < problem_.operand_count; ++i) {
            const int64_t step = stride_along(problem_, i, column_axis);
            const int64_t pitch = stride_along(problem_, i, row_axis);
            transposes = transposes || (step > 1 && pitch == 1);
            has_gaps = has_gaps || (step == 1 && pitch != 0 && pitch != whole.columns);
        }
        layout.is_packed = !has_rows && !has_gaps && whole.rows > 1 &&
                           whole.columns % lanes_ != 0 && whole.columns < kReducedTogether * lanes_;

        int64_t least_rows = transposes ? tile_elements_ / kTransposedColumns : 1;
        int64_t most_columns = tile_elements_ / std::min(least_rows, whole.rows);
        if (has_rows && layout.reduces_columns) {
            least_rows = transposes ? lanes_ : 1;
            layout.holds_rows = whole.columns == row_length_ &&
                                row_length_ * std::min(least_rows, whole.rows) <= held_elements_;
            most_columns = 2 * tile_elements_ / std::min(least_rows, whole.rows);
            if (layout.holds_rows) most_columns = row_length_;
            if (layout.holds_rows && row_length_ * kReducedTogether <= 2 * tile_elements_) {
                least_rows = std::max(least_rows, kReducedTogether);
            }
        } else if (has_rows) {
            const int64_t strip = kReducedTogether * lanes_;
            layout.holds_rows = whole.rows == row_length_ &&
                                row_length_ * std::min(strip, whole.columns) <= held_elements_;
            least_rows = layout.holds_rows ? row_length_ : kLeastSummedRows;
            most_columns = layout.holds_rows
                               ? std::max<int64_t>(tile_elements_ / row_length_ / strip, 1) * strip
                               : kMostSummedColumns;
        }
        layout.columns = piece_size(whole.columns, most_columns, kMaxLanes);
        layout.pitch = layout.is_packed ? layout.columns : round_up(layout.columns, lanes_);
        const int64_t most_rows = std::max(tile_elements_ / layout.pitch, least_rows);
        layout.rows =
            piece_size(whole.rows, most_rows, most_rows < lanes_ ? kReducedTogether : lanes_);
        layout.element_cycles = tile_cycles(layout) / real(layout.rows * layout.columns);
        return layout;
    }

    double tile_cycles(const TileLayout& layout) const {
        const double rows = real(layout.rows);
        const double by_rows = rows * (real(ceil_div(layout.columns, lanes_)) + kTileRowCycles);
        const double pass =
            layout.is_packed ? real(layout.rows * layout.columns) / real(lanes_) : by_rows;
        double cycles = kTileOpCycles * (problem_.program.size + 1) + pass * (maps_ + reductions_);
        if (layout.reduces_columns) cycles += kFoldRowCycles * rows * reductions_;
        for (int i = 0; i < problem_.operand_count; ++i) cycles += move_cycles(layout, i, pass);
        // Each sweep of rows that are not held starts afresh.
        return layout.holds_rows ? cycles : 2 * cycles;
    }

    double move_cycles(const TileLayout& layout, int operand, double pass) const {
        constexpr double kStoreFactor = 1.25;  // scattered stores are slower than such loads
        const int64_t step = stride_along(problem_, operand, layout.column_axis);
        const int64_t pitch = stride_along(problem_, operand, layout.row_axis);
        const int64_t rows = pitch == 0 ? 1 : layout.rows;
        if (step == 0) return real(rows);
        if (step == 1) return pass * real(rows) / real(layout.rows);
        const double factor = is_stored_[operand] ? kStoreFactor : 1;
        const double vectors = real(ceil_div(layout.columns, lanes_));
        if (step > 1 && step <= kMostInterleavedByShuffles && pitch == 1) {
            return factor * kTransposeVectorCycles * vectors * real(step);
        }
        if (pitch == 1 && layout.is_packed && layout.columns <= kMostInterleavedByShuffles) {
            return factor * kTransposeVectorCycles * pass;
        }
        if (pitch == 1) {
            return factor * kTransposeVectorCycles * vectors * real(round_up(rows, lanes_));
        }
        return factor * kGatherElementCycles * real(rows * layout.columns);
    }

    const RowProblem& problem_;
    int64_t lanes_;
    int64_t tile_elements_;
    int64_t held_elements_ = 0;
    int64_t row_length_ = 1;
    int maps_ = 0;
    int reductions_ = 0;
    std::array<bool, kMaxStepOperands> is_stored_{};
};

}  // namespace

TileLayout choose_layout(const RowProblem& problem, int64_t lanes, int64_t tile_elements,
                         int64_t l2_bytes) {
    return LayoutChooser(problem, lanes, tile_elements, l2_bytes).choose(0);
}

TileLayout innermost_layout(const RowProblem& problem, int64_t lanes, int64_t tile_elements) {
    return LayoutChooser(problem, lanes, tile_elements, 0).choose(kMaxRank - 1);
}

}  // namespace convops::cpu
