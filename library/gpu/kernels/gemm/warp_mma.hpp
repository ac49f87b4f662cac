// A warp's share of a tile on mma.sync, in f16, bf16 or TF32. Operands come in blocks of 16
// positions by 32 bytes of terms: four matrices of ldmatrix.
#pragma once

#include "gpu/kernels/gemm/gemm.hpp"
#include "gpu/platform/matrix_primitives.hpp"

namespace convops::gpu {

template <class Shape>
class MmaWarp {
    using T = typename Shape::Element;
    static constexpr bool kIsTf32 = std::is_same_v<T, float>;
    static constexpr int kDepth = 32 / sizeof(T);
    static constexpr int kColumnBlocks = Shape::kWarpN / 16;
    static_assert(Shape::kWarpN == Shape::kBandColumns, "a band spans the warp's columns");

public:
    static constexpr Feed kFeed = Feed::kAsyncCopies;
    static constexpr int kBands = Shape::kWarpM / 16;

    CONVOPS_DEVICE static int row(int band, int r) { return Shape::warp_row() + 16 * band + r; }
    CONVOPS_DEVICE static int first_column(int) { return Shape::warp_column(); }

    CONVOPS_DEVICE void multiply(int stage) {
        CONVOPS_UNROLL
        for (int k = 0; k < Shape::kK; k += kDepth) {
            std::array<Vector<uint32_t, 4>, kColumnBlocks> b;
            CONVOPS_UNROLL
            for (int j = 0; j < kColumnBlocks; ++j) {
                b[j] = load_block<typename Shape::B, 2>(stage, Shape::warp_column(), 16 * j, k);
            }
            CONVOPS_UNROLL
            for (int i = 0; i < kBands; ++i) {
                const auto a =
                    load_block<typename Shape::A, 1>(stage, Shape::warp_row(), 16 * i, k);
                CONVOPS_UNROLL
                for (int j = 0; j < kColumnBlocks; ++j) {
                    mma<T>(sums_[i][2 * j], a, {b[j][0], b[j][1]});
                    mma<T>(sums_[i][2 * j + 1], a, {b[j][2], b[j][3]});
                }
            }
        }
    }

    CONVOPS_DEVICE void stash(int band, Band<Shape> to) const {
        const int r = Shape::lane() / 4;
        CONVOPS_UNROLL
        for (int j = 0; j < 2 * kColumnBlocks; ++j) {
            const Vector<float, 4>& sums = sums_[band][j];
            const int column = 8 * j + Shape::lane() % 4 * 2;
            store_shared(to.at(r, column), Vector<float, 2>{sums[0], sums[1]});
            store_shared(to.at(r + 8, column), Vector<float, 2>{sums[2], sums[3]});
        }
    }

private:
    // Of the four matrices, those with kUpperBit hold the upper positions; the other bit picks the
    // later terms. A and B want them in different orders.
    template <class Staged, int kUpperBit>
    CONVOPS_DEVICE static Vector<uint32_t, 4> load_block(int stage, int first, int position,
                                                         int k) {
        const auto at = [&](int matrix, int positions, int ks) {
            const int own = Staged::at(first + ((matrix & kUpperBit) != 0 ? 8 : 0) + positions,
                                       ((matrix & (3 - kUpperBit)) != 0 ? kDepth / 2 : 0) + ks);
            return stage + Staged::moved(own, position, k);
        };
        const int lane = Shape::lane();
        Vector<uint32_t, 4> block;
        if constexpr (!Shape::kGradient) {
            block = load_matrices<false>(at(lane / 8, lane % 8, 0));
        } else if constexpr (!kIsTf32) {
            block = load_matrices<true>(at(lane / 8, 0, lane % 8));
        } else {  // ldmatrix transposes only 16-bit elements
            CONVOPS_UNROLL
            for (int i = 0; i < 4; ++i) block[i] = load_shared<uint32_t>(at(i, lane / 4, lane % 4));
        }
        if constexpr (kIsTf32) {
            CONVOPS_UNROLL
            for (int i = 0; i < 4; ++i) block[i] = round_to_tf32(block[i]);
        }
        return block;
    }

    std::array<std::array<Vector<float, 4>, 2 * kColumnBlocks>, kBands> sums_{};
};

}  // namespace convops::gpu
