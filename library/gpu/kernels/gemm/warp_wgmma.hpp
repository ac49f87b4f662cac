// A warp's share of a tile on Hopper's wgmma. Four warps multiply 64 rows by all the columns,
// straight from shared memory; each keeps the sums of 16 rows.
#pragma once

#include "gpu/kernels/gemm/gemm.hpp"
#include "gpu/platform/hopper_primitives.hpp"

namespace convops::gpu {

// For 16 terms of a staged operand, from (position, k) on. The position is a multiple of 64.
template <class Staged, bool kAcrossLines>
constexpr SharedMatrix shared_matrix(int stage, int position, int k) {
    using Tile = typename Staged::Tile;
    static_assert(Tile::kLineBytes == 128, "wgmma is set up for the 128-byte swizzle");
    return {.at = stage + Staged::at(position, k),
            .leading_bytes = kAcrossLines ? Tile::kSlabBytes : kVectorBytes,
            .stride_bytes = 8 * Tile::kLineBytes};
}

template <class Shape>
class WgmmaWarp {
    static constexpr int kBlocks = Shape::kWarpM / 16;
    static constexpr int kBandsAcross = Shape::kN / Shape::kBandColumns;
    static_assert(Shape::kWarps % 4 == 0 && Shape::kWarpsN == 1, "warpgroups span the columns");

public:
    static constexpr Feed kFeed = Feed::kAsyncReads;
    static constexpr int kBands = kBlocks * kBandsAcross;

    // Zeros that were written any later would make the assembler wait for each wgmma in turn.
    CONVOPS_DEVICE WgmmaWarp() { pin(); }

    CONVOPS_DEVICE static int row(int band, int r) {
        return block_row(band / kBandsAcross) + Shape::warp() % 4 * 16 + r;
    }

    CONVOPS_DEVICE static int first_column(int band) {
        return band % kBandsAcross * Shape::kBandColumns;
    }

    CONVOPS_DEVICE static void publish() { fence_async_proxy(); }

    // When this returns, the step before is done with its stage.
    CONVOPS_DEVICE void multiply(int stage) {
        constexpr bool kAcross = Shape::kGradient;
        pin();
        wgmma_fence();
        CONVOPS_UNROLL
        for (int k = 0; k < Shape::kK; k += 16) {
            CONVOPS_UNROLL
            for (int i = 0; i < kBlocks; ++i) {
                wgmma<typename Shape::Element, Shape::kN, kAcross>(
                    sums_[i], shared_matrix<typename Shape::A, kAcross>(stage, block_row(i), k),
                    shared_matrix<typename Shape::B, kAcross>(stage, 0, k));
            }
        }
        wgmma_commit();
        wgmma_wait<1>();
        pin();
    }

    CONVOPS_DEVICE void drain() {
        wgmma_wait<0>();
        pin();
    }

    CONVOPS_DEVICE void stash(int band, Band<Shape> to) const {
        const auto& sums = sums_[band / kBandsAcross];
        const int first = band % kBandsAcross * Shape::kBandColumns / 2;
        CONVOPS_UNROLL
        for (int i = 0; i < Shape::kBandColumns / 2; i += 2) {
            const int at = to.at(Shape::lane() / 4 + i % 4 * 4, i / 4 * 8 + Shape::lane() % 4 * 2);
            store_shared(at, Vector<float, 2>{sums[first + i], sums[first + i + 1]});
        }
    }

private:
    CONVOPS_DEVICE static int block_row(int block) {
        return (Shape::warp() / 4 * kBlocks + block) * 64;
    }

    CONVOPS_DEVICE void pin() {
        CONVOPS_UNROLL
        for (int i = 0; i < kBlocks; ++i) pin_registers(sums_[i]);
    }

    std::array<Vector<float, Shape::kN / 2>, kBlocks> sums_{};
};

}  // namespace convops::gpu
