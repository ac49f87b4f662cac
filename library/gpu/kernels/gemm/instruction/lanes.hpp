// A warp's share of a tile, for units whose lanes load their own operands: FMA, MFMA and WMMA.
//
// An Instruction multiplies kRows by kColumns. A lane gives it kTerms terms of one row of A and one
// column of B; kTermGroups sets of lanes give different terms. It gets kSums sums of that column.
//
// Every load is 16 bytes wide where it can be. Along lines, that is terms for several instructions,
// whose order does not matter. Across lines, it is one term of several rows or columns, which then
// go to different instructions: those interleave.
#pragma once

#include "gpu/kernels/gemm/shape.hpp"

namespace convops::gpu {

template <class Shape, class Instruction>
class LaneWarp {
    using T = typename Shape::Element;
    static constexpr int kDown = Shape::kWarpM / Instruction::kRows;
    static constexpr int kAcross = Shape::kWarpN / Instruction::kColumns;
    static constexpr int kVector = kVectorBytes / sizeof(T);
    static constexpr int kRun = std::max(Instruction::kTerms, kVector);
    static constexpr int kDepth = kRun * Instruction::kTermGroups;
    static_assert(Shape::kK % kDepth == 0, "a step must hold whole loads for every lane");
    static_assert(Shape::kWarpN == Shape::kBandColumns, "a band spans the warp's columns");

public:
    static constexpr int kBands = Shape::kWarpM / kBandRows;
    static constexpr int kBandsDown = kBands;

    CONVOPS_DEVICE static int row(int band, int r) {
        const int plain = band * kBandRows + r;
        return Shape::warp_row() + position<kDown, Instruction::kRows>(plain / Instruction::kRows,
                                                                       plain % Instruction::kRows);
    }

    CONVOPS_DEVICE static int first_column(int) { return Shape::warp_column(); }

    CONVOPS_DEVICE void multiply(int stage) {
        const int lane = Shape::lane();
        CONVOPS_UNROLL
        for (int k = 0; k < Shape::kK; k += kDepth) {
            const auto a = load<typename Shape::A, kDown, Instruction::kRows>(
                stage, Shape::warp_row(), Instruction::a_row(lane), k);
            const auto b = load<typename Shape::B, kAcross, Instruction::kColumns>(
                stage, Shape::warp_column(), Instruction::column(lane), k);
            CONVOPS_UNROLL
            for (int part = 0; part < kRun / Instruction::kTerms; ++part) {
                CONVOPS_UNROLL
                for (int i = 0; i < kDown * kAcross; ++i) {
                    Instruction::multiply(sums_[i], a[i / kAcross][part], b[i % kAcross][part]);
                }
            }
        }
    }

    // Down a column, a lane's sums fall into the bands in equal shares and in order.
    CONVOPS_DEVICE void stash(int band, Band<Shape> to) const {
        constexpr int kPerBand = kDown * Instruction::kSums / kBands;
        const int lane = Shape::lane();
        CONVOPS_UNROLL
        for (int j = 0; j < kAcross; ++j) {
            const int column =
                position<kAcross, Instruction::kColumns>(j, Instruction::column(lane));
            CONVOPS_UNROLL
            for (int down = band * kPerBand; down < (band + 1) * kPerBand; ++down) {
                const int i = down / Instruction::kSums;
                const int s = down % Instruction::kSums;
                const int r =
                    i * Instruction::kRows + Instruction::sum_row(lane, s) - band * kBandRows;
                store_shared(to.at(r, column), sums_[i * kAcross + j][s]);
            }
        }
    }

private:
    using Run = std::array<Vector<T, Instruction::kTerms>, kRun / Instruction::kTerms>;

    // Of row or column `own` of one of kCount instructions.
    template <int kCount, int kSize>
    CONVOPS_DEVICE static int position(int instruction, int own) {
        return Shape::kGradient ? own * kCount + instruction : instruction * kSize + own;
    }

    // The lane's runs from k on, for kCount instructions of kSize rows or columns from `first` on.
    template <class Staged, int kCount, int kSize>
    CONVOPS_DEVICE static std::array<Run, kCount> load(int stage, int first, int own, int k) {
        const int own_k = Instruction::term_group(Shape::lane()) * kRun;
        std::array<Run, kCount> runs;
        if constexpr (Shape::kGradient) {
            load_across<Staged>(stage + Staged::at(first + own * kCount, own_k), k, runs);
        } else {
            CONVOPS_UNROLL
            for (int i = 0; i < kCount; ++i) {
                // Whole eights of lines are added last, so that they become part of the load.
                const int near = Staged::at(first + own + i * kSize % 8, own_k);
                std::array<Vector<uint32_t, 4>, kRun / kVector> pieces;
                CONVOPS_UNROLL
                for (int t = 0; t < kRun / kVector; ++t) {
                    pieces[t] = load_shared<Vector<uint32_t, 4>>(
                        stage + Staged::moved(near, i * kSize / 8 * 8, k + t * kVector));
                }
                runs[i] = std::bit_cast<Run>(pieces);
            }
        }
        return runs;
    }

    template <class Staged, size_t kCount>
    CONVOPS_DEVICE static void load_across(int own, int k, std::array<Run, kCount>& runs) {
        constexpr int kWide = std::min(int{kCount}, kVector);
        CONVOPS_UNROLL
        for (int i = 0; i < int{kCount}; i += kWide) {
            CONVOPS_UNROLL
            for (int t = 0; t < kRun; ++t) {
                const auto values = load_shared<Vector<T, kWide>>(own + Staged::Tile::at(k + t, i));
                CONVOPS_UNROLL
                for (int e = 0; e < kWide; ++e) {
                    runs[i + e][t / Instruction::kTerms][t % Instruction::kTerms] = values[e];
                }
            }
        }
    }

    std::array<Vector<typename Shape::Sum, Instruction::kSums>, kDown * kAcross> sums_{};
};

// 32 threads as a grid, each with one multiply-add. They need not be a whole warp.
struct FmaInstruction {
    static constexpr int kRows = 4;
    static constexpr int kColumns = 8;
    static constexpr int kTerms = 1;
    static constexpr int kTermGroups = 1;
    static constexpr int kSums = 1;

    static constexpr int a_row(int lane) { return lane / kColumns; }
    static constexpr int column(int lane) { return lane % kColumns; }
    static constexpr int term_group(int) { return 0; }
    static constexpr int sum_row(int lane, int) { return a_row(lane); }

    CONVOPS_DEVICE static void multiply(Vector<float, 1>& sum, Vector<float, 1> a,
                                        Vector<float, 1> b) {
        sum[0] += a[0] * b[0];
    }
};

template <class Shape>
using FmaWarp = LaneWarp<Shape, FmaInstruction>;

}  // namespace convops::gpu
