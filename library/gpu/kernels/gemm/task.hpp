// Which tile a block computes, and which terms of its sums.
#pragma once

#include "gpu/kernels/gemm/shape.hpp"
#include "gpu/params/gemm.hpp"

namespace convops::gpu {

// One split of one tile. Tiles that share their rows come together, while those are in L2.
template <class Shape>
struct GemmTask {
    // What the moving index gains in a step: pixels, or pieces.
    static constexpr int kStep = Shape::kK / (Shape::kGradient ? 1 : Shape::kPieceElements);

    CONVOPS_DEVICE GemmTask(const GemmParams& p, const GemmPhase& phase, int index) {
        const auto columns = p.column_tiles.split(index);
        const auto rows = p.row_tiles.split(columns.quotient);
        const auto groups = p.groups.split(rows.quotient);
        column = columns.remainder * Shape::kN;
        row = rows.remainder * Shape::kM;
        group = groups.remainder;
        split = groups.quotient;
        const int depth = Shape::kGradient ? phase.pixel_count : phase.column_count;
        first = std::min(split * phase.steps_per_split * kStep, depth);
        end = first + std::min(phase.steps_per_split * kStep, depth - first);
        steps = static_cast<unsigned>(end - first + kStep - 1) / kStep;
    }

    int row;
    int column;
    int group;
    int split;
    int first;  // of the moving index
    int end;
    int steps;  // none, or fewer, in a phase with few taps
};

}  // namespace convops::gpu
