// A GEMM tile that gives a third of its multiplications to the add pipes, by Winograd's inner
// product of 1968:
//
//     x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
//
// The last two terms are summed beforehand, once for each row and column. A step pairs two terms
// like that and multiplies a third as usual: two multiply-adds and two adds make three products.
#pragma once

#include "cpu/kernels/args/fast.hpp"
#include "cpu/kernels/conv/igemm.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <GemmTile kTile, Broadcasts kBroadcasts = Broadcasts::kToRegisters>
struct AddPipe : IgemmLoops<AddPipe<kTile, kBroadcasts>, float, float> {
    static constexpr int kVectors = kTile.vectors;
    static constexpr int kNr = kVectors * kLanes;
    static constexpr KernelShape kShape{kTile.mr, kNr, kAddPipeTerms};
    static_assert((kTile.mr + kAddPipeTerms) * kVectors + 4 <= kRegisters, "the tile would spill");

    CONVOPS_INLINE static void step_row(const float* x, const Vec (&w)[kAddPipeTerms][kVectors],
                                        Vec (&sums)[kVectors]) {
        if constexpr (kBroadcasts == Broadcasts::kEmbedded) {
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                add_product(sums[v], broadcast_sum(x, w[1][v]), broadcast_sum(x + 1, w[0][v]));
            }
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) add_broadcast_product(sums[v], x + 2, w[2][v]);
        } else {
            const Vec x0 = broadcast_word(x);
            const Vec x1 = broadcast_word(x + 1);
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) add_product(sums[v], x0 + w[1][v], x1 + w[0][v]);
            const Vec x2 = broadcast_word(x + 2);
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) add_product(sums[v], x2, w[2][v]);
        }
    }

    template <int kRows>
    CONVOPS_INLINE static void step(const float* (&a)[kRows], int64_t k, const float* b,
                                    Vec (&sums)[kRows][kVectors]) {
        Vec w[kAddPipeTerms][kVectors];
        CONVOPS_UNROLL
        for (int i = 0; i < kAddPipeTerms * kVectors; ++i) {
            w[i / kVectors][i % kVectors] = load(b + i * kLanes);
        }
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) step_row(a[r] + k, w, sums[r]);
    }

    // Calls change(sum, the row's value, the columns' values) with one of the balance's terms.
    template <int kRows, class Change>
    CONVOPS_INLINE static void with_balance(int term, const float* (&a)[kRows], const float* panel,
                                            Vec (&sums)[kRows][kVectors], Change change) {
        const int k = term - kBalanceTerms;
        CONVOPS_UNROLL
        for (int i = 0; i < kRows * kVectors; ++i) {
            change(sums[i / kVectors][i % kVectors], splat(a[i / kVectors][k]),
                   load(panel + k * kNr + i % kVectors * kLanes));
        }
    }

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const float* (&a)[kRows],
                                    const float* panel, const TilePlace& place) {
        prefetch_results<DType::kF32, kRows, kVectors>(args.store, place);
        Vec sums[kRows][kVectors];
        with_balance(0, a, panel, sums, [](Vec& sum, Vec x, Vec w) CONVOPS_ALWAYS { sum = x + w; });

        const int64_t depth = args.segments[0].depth;
        WeightPrefetcher<float, kNr, kAddPipeTerms> prefetcher(args, panel, depth,
                                                               tile_number<kRows>(place.first_row));
        const float* b = panel;
        int64_t k = 0;
        for (; k <= depth - kAddPipeTerms;
             k = opaque(k + kAddPipeTerms), b += kAddPipeTerms * kNr) {
            prefetcher.fetch_iteration();
            step(a, k, b, sums);
        }
        CONVOPS_ROLLED
        for (; k < depth; ++k, b += kNr) BroadcastLoop<kTile, Floats>::step(a, k, b, sums);

        with_balance(1, a, panel, sums,
                     [](Vec& sum, Vec x, Vec w) CONVOPS_ALWAYS { sum *= x * w; });
        store_tile<DType::kF32>(sums, args.store, place);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
