// A GEMM's inner loop on operands that never change; see gpu/params/peak.hpp.
#pragma once

#include "gpu/kernels/gemm/gemm.hpp"
#include "gpu/params/peak.hpp"

namespace convops::gpu {

template <template <class> class WarpOf, class T, GemmTile kTile>
struct GemmPeak {
    using Params = PeakParams;
    using Shape = GemmShape<T, kTile, false>;
    using Warp = WarpOf<Shape>;
    static constexpr int kThreads = kTile.threads();

    CONVOPS_DEVICE static void run(const Params& params) {
        for (int at = 4 * thread_index(); at < Shape::kStageBytes; at += 4 * kThreads) {
            store_shared(at, params.seed);
        }
        if constexpr (Warp::kFeed == Feed::kAsyncReads) Warp::publish();
        barrier();
        Warp warp;
        CONVOPS_ROLLED
        for (int round = 0; round < params.rounds; ++round) warp.multiply(0);
        if constexpr (Warp::kFeed == Feed::kAsyncReads) warp.drain();
        if (params.sink == nullptr) return;
        CONVOPS_UNROLL
        for (int band = 0; band < Warp::kBands; ++band) {
            warp.stash(band, {band * Shape::kBandBytes});
        }
    }

    static PeakKernel describe(const char* isa) {
        return {isa, kDTypeOf<T>, kernel_of<GemmPeak>(), int64_t{kTile.m} * kTile.n * kTile.k,
                Shape::kStageBytes};
    }
};

}  // namespace convops::gpu
