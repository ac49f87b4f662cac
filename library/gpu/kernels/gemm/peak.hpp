// A GEMM's inner loop on operands that never change; see gpu/params/peak.hpp.
#pragma once

#include "gpu/kernels/gemm/shape.hpp"
#include "gpu/params/peak.hpp"

namespace convops::gpu {

template <template <class> class WarpOf, class T, GemmTile kTile>
struct GemmPeak {
    using Params = PeakParams;
    using Shape = GemmShape<T, kTile, false>;
    using Warp = WarpOf<Shape>;
    static constexpr int kThreads = kTile.warps() * kTile.lanes();

    CONVOPS_DEVICE static void run(const Params& params) {
        for (int at = 4 * thread_index(); at < Shape::kStageBytes; at += 4 * kThreads) {
            store_shared(at, noise(at, params.seed));
        }
        if constexpr (kTile.is_persistent()) Warp::publish();
        barrier();
        Warp warp;
        CONVOPS_ROLLED
        for (int round = 0; round < params.rounds; ++round) warp.multiply(0);
        if constexpr (kTile.is_persistent()) warp.drain();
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

private:
    // A chip draws less power on constant operands, and then runs faster than on real ones.
    CONVOPS_DEVICE static auto noise(int at, float amplitude) {
        constexpr int kCount = 4 / sizeof(T);
        Vector<float, kCount> values;
        CONVOPS_UNROLL
        for (int i = 0; i < kCount; ++i) {
            values[i] =
                amplitude * 0x1p-31F * static_cast<float>(static_cast<int>(mix_bits(at + i)));
        }
        return narrow<T>(values);
    }
};

}  // namespace convops::gpu
