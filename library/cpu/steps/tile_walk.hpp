// The tiles of a row problem along some of its axes, in row-major order.
#pragma once

#include <span>

#include "cpu/steps/tile_layout.hpp"

namespace convops::cpu {

class TileWalk {
public:
    struct Axis {
        int axis;
        int64_t size;
        int64_t block;  // a tile's size along it
        int64_t count;
    };

    // Along the reduced axes, or along the kept ones.
    TileWalk(const RowProblem& problem, const TileLayout& layout, bool reduced) {
        for (int axis = kMaxRank - 1; axis >= 0; --axis) {
            const int64_t size = problem.dims[axis];
            const int64_t block = layout.block_along(axis);
            if (is_reduced(problem, axis) != reduced || size <= block) continue;
            axes_[rank_++] = {axis, size, block, ceil_div(size, block)};
            count_ *= axes_[rank_ - 1].count;
        }
        if (layout.gathers) follow_gathered_input(problem, layout);
    }

    int64_t count() const { return count_; }

    // Those that have more than one tile, innermost first.
    std::span<const Axis> axes() const { return {axes_.data(), rank_}; }

    // These two set the coordinates of a tile's corner, on this walk's axes.
    void seek(int64_t index, Dims& corner) const {
        for (const Axis& each : axes()) {
            corner[each.axis] = index == 0 ? 0 : index % each.count * each.block;
            if (index != 0) index /= each.count;
        }
    }

    void advance(Dims& corner) const {
        for (const Axis& each : axes()) {
            corner[each.axis] += each.block;
            if (corner[each.axis] < each.size) return;
            corner[each.axis] = 0;
        }
    }

private:
    // The tiles that share its cache lines then follow one another.
    void follow_gathered_input(const RowProblem& problem, const TileLayout& layout) {
        for (int i = 1; i < problem.operand_count; ++i) {
            if (!is_scattered(problem, layout, i) ||
                stride_along(problem, i, layout.row_axis) == 0) {
                continue;
            }
            std::ranges::sort(axes_.begin(), axes_.begin() + rank_, {}, [&](const Axis& each) {
                return problem.operands[i].strides[each.axis] * each.block;
            });
            return;
        }
    }
    std::array<Axis, kMaxRank> axes_;
    size_t rank_ = 0;
    int64_t count_ = 1;
};

}  // namespace convops::cpu
