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
constexpr double kTileRowCycles = 2;       // for an op to start a row
constexpr double kFoldRowCycles = 4;       // for a reduction to fold a row's vector
constexpr double kMergeVectorCycles = 10;  // into the running totals
constexpr double kResweptFactor = 1.25;    // later sweeps read and work out some values again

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

        for (const Instruction& instruction : problem.program) {
            using enum Instruction::Kind;
            maps_ += instruction.kind == kMap || instruction.kind == kActivate ? 1 : 0;
            reductions_ += instruction.kind == kReduce ? 1 : 0;
            if (instruction.kind != kStore) continue;
            is_stored_[instruction.operand] = true;
            stores_elements_ = stores_elements_ || !is_per_row(problem, instruction.operand);
        }
        // A program that only takes statistics gains nothing by holding long rows.
        held_elements_ = 2 * tile_elements;
        if (stores_elements_) {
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
        for (int columns = kMaxRank - 1; columns > first_column_axis; --columns) {
            const std::optional<TileLayout> layout =
                has_rows ? with_groups(columns) : with_gathers(columns);
            if (layout && layout->element_cycles < best.element_cycles) best = *layout;
        }
        return best.element_cycles < INFINITY ? best : lay_out(kMaxRank - 1, kNoAxis, has_rows);
    }

private:
    std::optional<TileLayout> with_groups(int column_axis) const {
        TileLayout layout{.column_axis = column_axis,
                          .row_axis = column_axis - 1,
                          .folded = problem_.dims.back(),
                          .has_rows = true,
                          .holds_rows = false};
        if (column_axis != kMaxRank - 2 || problem_.is_reduced[column_axis] ||
            problem_.dims[column_axis] == 1 || !is_reduced(problem_, kMaxRank - 1) ||
            !is_reduced(problem_, layout.row_axis) ||
            layout.folded > kMostSummedColumns / kReducedTogether) {
            return {};
        }
        for (int i = 0; i < problem_.operand_count; ++i) {
            if (!is_per_row(problem_, i) && column_step(problem_, layout, i) != 1) return {};
        }
        layout.columns =
            layout.folded * piece_size(problem_.dims[column_axis],
                                       kMostSummedColumns / layout.folded, kReducedTogether);
        layout.pitch = round_up(layout.columns, lanes_);
        layout.rows = piece_size(problem_.dims[layout.row_axis],
                                 std::max(2 * tile_elements_ / layout.pitch, kLeastSummedRows), 1);
        return with_cycles(layout);
    }

    std::optional<TileLayout> with_gathers(int column_axis) const {
        TileLayout layout{.column_axis = column_axis,
                          .row_axis = column_axis - 1,
                          .is_packed = true,
                          .gathers = true};
        for (int axis = column_axis; axis < kMaxRank; ++axis) {
            layout.columns *= problem_.dims[axis];
            if (problem_.dims[axis] == 1 || layout.columns > kMaxPackedColumns) return {};
        }
        if (problem_.dims[layout.row_axis] == 1) return {};
        layout.folded = layout.columns / problem_.dims[column_axis];
        layout.pitch = layout.columns;
        // Other tiles soon read the rest of these rows' cache lines, which must stay in L1.
        int64_t row_floats = 0;
        for (int i = 0; i < problem_.operand_count; ++i) {
            const int64_t pitch = stride_along(problem_, i, layout.row_axis);
            const bool is_dense = column_step(problem_, layout, i) == 1 && pitch == layout.columns;
            if (is_stored_[i] && !is_dense) return {};
            if (pitch == 0 || !is_scattered(problem_, layout, i)) continue;
            row_floats =
                std::max({row_floats, layout.columns, std::min(pitch, kMaxPackedColumns) / 2});
        }
        if (row_floats == 0) return {};
        layout.rows =
            piece_size(problem_.dims[layout.row_axis], kMostGatheredFloats / row_floats, 1);
        return with_cycles(layout);
    }

    TileLayout with_cycles(TileLayout layout) const {
        layout.element_cycles = tile_cycles(layout) / real(layout.rows * layout.columns);
        return layout;
    }

    // Bounds on a tile's sides. Its rows then fill what its columns leave.
    struct Limits {
        bool holds_rows;
        int64_t least_rows;
        int64_t most_columns;
    };

    Limits limits_across(const Extent& whole, bool transposes) const {
        int64_t least_rows = transposes ? lanes_ : 1;
        const int64_t rows = std::min(least_rows, whole.rows);
        if (whole.columns < row_length_ || row_length_ * rows > held_elements_) {
            return {false, least_rows, 2 * tile_elements_ / rows};
        }
        // Each tile waits once for the chain of operations on its rows' statistics.
        for (const int64_t more : {kReducedTogether, 2 * kReducedTogether}) {
            if (row_length_ * more <= 4 * tile_elements_) least_rows = std::max(least_rows, more);
        }
        return {true, least_rows, row_length_};
    }

    Limits limits_down(const Extent& whole) const {
        const int64_t strip = kReducedTogether * lanes_;
        if (whole.rows < row_length_ ||
            row_length_ * std::min(strip, whole.columns) > held_elements_) {
            return {false, kLeastSummedRows, kMostSummedColumns};
        }
        return {true, row_length_,
                std::max<int64_t>(tile_elements_ / row_length_ / strip, 1) * strip};
    }

    Limits limits_of_maps(const Extent& whole, bool transposes) const {
        const int64_t least_rows = transposes ? tile_elements_ / kTransposedColumns : 1;
        return {true, least_rows, tile_elements_ / std::min(least_rows, whole.rows)};
    }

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

        const auto [holds_rows, least_rows, most_columns] =
            !has_rows                ? limits_of_maps(whole, transposes)
            : layout.reduces_columns ? limits_across(whole, transposes)
                                     : limits_down(whole);
        layout.holds_rows = holds_rows;
        layout.columns = piece_size(whole.columns, most_columns, kMaxLanes);
        layout.pitch = layout.is_packed ? layout.columns : round_up(layout.columns, lanes_);
        const int64_t most_rows =
            std::max((has_rows ? 2 : 1) * tile_elements_ / layout.pitch, least_rows);
        layout.rows =
            piece_size(whole.rows, most_rows, most_rows < lanes_ ? kReducedTogether : lanes_);
        return with_cycles(layout);
    }

    double tile_cycles(const TileLayout& layout) const {
        const double rows = real(layout.rows);
        const double by_rows = rows * (real(ceil_div(layout.columns, lanes_)) + kTileRowCycles);
        const double pass =
            layout.is_packed ? real(layout.rows * layout.columns) / real(lanes_) : by_rows;
        double cycles = kTileOpCycles * (problem_.program.size + 1) + pass * (maps_ + reductions_);
        if (layout.reduces_columns) cycles += kFoldRowCycles * rows * reductions_;
        for (int i = 0; i < problem_.operand_count; ++i) cycles += move_cycles(layout, i, pass);
        if (layout.holds_rows) return cycles;
        const int64_t kept = layout.reduces_columns ? layout.rows : layout.columns;
        cycles += (kTileOpCycles + kMergeVectorCycles * real(ceil_div(kept, lanes_))) * reductions_;
        return stores_elements_ ? kResweptFactor * cycles : cycles;
    }

    double move_cycles(const TileLayout& layout, int operand, double pass) const {
        constexpr double kStoreFactor = 1.25;  // scattered stores are slower than such loads
        const int64_t step = column_step(problem_, layout, operand).value_or(0);
        const int64_t pitch = stride_along(problem_, operand, layout.row_axis);
        const int64_t rows = pitch == 0 ? 1 : layout.rows;
        if (layout.gathers && is_scattered(problem_, layout, operand)) {
            const int64_t runs = layout.columns / gathered_run(problem_, operand);
            return real(runs) * (real(rows) + kTileRowCycles);
        }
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
    bool stores_elements_ = false;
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
