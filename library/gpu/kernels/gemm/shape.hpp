// How a GEMM's tiles lie in shared memory, and which tile a block computes.
#pragma once

#include "gpu/params/gemm.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

// Lines are cut into slabs of at most 128 bytes, stored one after another. Within a slab, a line's
// number permutes its 16-byte pieces, so that eight lines' pieces lie in different banks. This is
// the swizzle that wgmma and TMA expect.
template <class T, int kLineCount, int kColumns>
struct SharedTile {
    static constexpr int kElementBytes = sizeof(T);
    static constexpr int kLines = kLineCount;
    static constexpr int kSlabColumns = std::min(kColumns, 128 / kElementBytes);
    static constexpr int kSlabs = kColumns / kSlabColumns;
    static constexpr int kLineBytes = kSlabColumns * kElementBytes;
    static constexpr int kSlabBytes = kLines * kLineBytes;
    static constexpr int kBytes = kSlabs * kSlabBytes;

    static constexpr int at(int line, int column) {
        const auto own = static_cast<unsigned>(column);
        const unsigned plain = line * kLineBytes + own % kSlabColumns * kElementBytes;
        return own / kSlabColumns * kSlabBytes + (plain ^ (plain >> 3 & (kLineBytes - 16)));
    }

    // at(line + lines, column + columns) from at(line, column), in two instructions. `lines` is a
    // multiple of 8, and `columns` has no bit in common with `column`.
    static constexpr int moved(int from, int lines, int columns) {
        return (from ^ columns % kSlabColumns * kElementBytes) +
               columns / kSlabColumns * kSlabBytes + lines * kLineBytes;
    }
};

// One operand of a stage: kExtent rows or columns of the result, by kDepth terms.
template <class T, int kExtent, int kDepth, bool kAcrossLines, int kOffset>
struct StagedOperand {
    using Tile = SharedTile<T, kAcrossLines ? kDepth : kExtent, kAcrossLines ? kExtent : kDepth>;
    static constexpr int kStart = kOffset;  // within the stage

    static constexpr int at(int position, int k) {
        return kStart + (kAcrossLines ? Tile::at(k, position) : Tile::at(position, k));
    }

    static constexpr int moved(int from, int positions, int ks) {
        return kAcrossLines ? Tile::moved(from, ks, positions) : Tile::moved(from, positions, ks);
    }
};

template <class T, GemmTile kGivenTile, bool kIsGradient>
struct GemmShape {
    using Element = T;
    static constexpr bool kGradient = kIsGradient;
    static constexpr int kM = kGivenTile.m;
    static constexpr int kN = kGivenTile.n;
    static constexpr int kK = kGivenTile.k;
    static constexpr int kStages = kGivenTile.stages;
    static constexpr int kLoadBytes = kGivenTile.load_bytes;
    static constexpr int kLanes = kGivenTile.lanes();
    static constexpr int kWarps = kGivenTile.warps();
    static constexpr int kWarpsN = kGivenTile.warps_n;
    static constexpr int kWarpM = kM / kGivenTile.warps_m;
    static constexpr int kWarpN = kN / kWarpsN;
    static constexpr int kBandColumns = kGivenTile.band_columns();
    static constexpr int kBandBytes = kGivenTile.band_bytes();
    static constexpr int kStageBytes = kGivenTile.stage_bytes(sizeof(T));

    using A = StagedOperand<T, kM, kK, kGradient, 0>;
    using B = StagedOperand<T, kN, kK, kGradient, A::Tile::kBytes>;

    CONVOPS_DEVICE static int lane() { return static_cast<unsigned>(thread_index()) % kLanes; }
    CONVOPS_DEVICE static int warp() { return static_cast<unsigned>(thread_index()) / kLanes; }
    CONVOPS_DEVICE static int warp_row() { return warp() / kWarpsN * kWarpM; }
    CONVOPS_DEVICE static int warp_column() { return warp() % kWarpsN * kWarpN; }
};

// One split of one tile. Tiles that share their rows come together, while those are in L2.
template <class Shape>
struct GemmTask {
    CONVOPS_DEVICE GemmTask(const GemmParams& p, const GemmPhase& phase, int index) {
        const auto columns = p.column_tiles.split(index);
        const auto rows = p.row_tiles.split(columns.quotient);
        const auto groups = p.groups.split(rows.quotient);
        column = columns.remainder * Shape::kN;
        row = rows.remainder * Shape::kM;
        group = groups.remainder;
        split = groups.quotient;
        const int depth = Shape::kGradient ? phase.pixel_count : phase.im2col_width;
        first_k = split * phase.steps_per_split * Shape::kK;
        steps = std::min(phase.steps_per_split, (depth - first_k + Shape::kK - 1) / Shape::kK);
    }

    int row;
    int column;
    int group;
    int split;
    int first_k;
    int steps;  // none, or fewer, in a phase with few taps
};

}  // namespace convops::gpu
