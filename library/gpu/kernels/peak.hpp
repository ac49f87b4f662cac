// Independent chains of f32 or f64 multiply-adds; see gpu/params/peak.hpp.
#pragma once

#include "gpu/params/peak.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

template <class Real>
struct FmaPeak {
    using Params = PeakParams;
    static constexpr int kThreads = 256;
    static constexpr int kChains = 16;
    static constexpr int kLinks = 16;

    CONVOPS_DEVICE static void run(const Params& params) {
        Real sums[kChains];
        const Real seed = params.seed;
        CONVOPS_UNROLL
        for (int i = 0; i < kChains; ++i) sums[i] = static_cast<Real>(thread_index() + i);
        CONVOPS_ROLLED
        for (int round = 0; round < params.rounds; ++round) {
            CONVOPS_UNROLL
            for (int i = 0; i < kChains * kLinks; ++i) {
                sums[i % kChains] = sums[i % kChains] * seed + seed;
            }
        }
        Real total = 0;
        CONVOPS_UNROLL
        for (int i = 0; i < kChains; ++i) total += sums[i];
        if (total < 0) *params.sink = static_cast<float>(total);
    }

    static PeakKernel describe(DType dtype) {
        return {nullptr, dtype, kernel_of<FmaPeak>(), int64_t{kThreads} * kChains * kLinks};
    }
};

}  // namespace convops::gpu
