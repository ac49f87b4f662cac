// A graph's lookups and resampling, for any dtypes and strides. Neighbouring threads write
// neighbouring elements of the result.
#pragma once

#include "gpu/params/steps.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

CONVOPS_DEVICE Dims coordinates(const IndexSplitter& items, int64_t index) {
    Dims at{};
    CONVOPS_UNROLL
    for (int i = kMaxRank - 1; i >= 0; --i) {
        if (items.dims[i] == 1) continue;
        const int64_t outer = items.count <= kMaxIndex
                                  ? items.divisors[i].divide(static_cast<int>(index))
                                  : index / items.dims[i];
        at[i] = index - outer * items.dims[i];
        index = outer;
    }
    return at;
}

CONVOPS_DEVICE int64_t offset_at(const StepOperand& operand, const Dims& at) {
    int64_t offset = 0;
    CONVOPS_UNROLL
    for (int i = 0; i < kMaxRank; ++i) offset += at[i] * operand.strides[i];
    return offset;
}

struct GenericLookup {
    using Params = ItemParams<LookupProblem>;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& params) {
        const auto bytes = [&](int index) { return static_cast<uint8_t*>(params.buffers[index]); };
        for (int64_t i = grid_thread_index(); i < params.items.count; i += grid_size()) {
            const Dims at = coordinates(params.items, i);
            bytes(0)[offset_at(params.problem.result, at)] =
                bytes(2)[bytes(1)[offset_at(params.problem.x, at)]];
        }
    }
};

// Its items have the axes (N, C, D, H, W, C), and one of the two C's has the size 1.
struct GenericResample {
    using Params = ItemParams<ResampleProblem>;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& params) {
        const ResampleProblem& problem = params.problem;
        const Dims& strides = problem.x.strides;
        for (int64_t i = grid_thread_index(); i < params.items.count; i += grid_size()) {
            Dims at = coordinates(params.items, i);
            at = {at[0], at[1] + at[5], at[2], at[3], at[4], 0};
            const int64_t first = at[0] * strides[0] + at[1] * strides[1];
            const SourceTaps lines = problem.axes[1].taps(at[3]);
            const SourceTaps pixels = problem.axes[2].taps(at[4]);
            const float value = blend(problem.axes[0].taps(at[2]), [&](int64_t d) {
                return blend(lines, [&](int64_t h) {
                    return blend(pixels, [&](int64_t w) {
                        return problem.x.load(
                            params.buffers[1],
                            first + d * strides[2] + h * strides[3] + w * strides[4]);
                    });
                });
            });
            problem.result.store(params.buffers[0], offset_at(problem.result, at), value);
        }
    }

    template <class Read>
    CONVOPS_DEVICE static float blend(const SourceTaps& taps, Read read) {
        float sum = -0.0F;  // which changes no term, not even a zero
        CONVOPS_ROLLED
        for (int t = 0; t < taps.count; ++t) sum += read(taps.positions[t]) * taps.weights[t];
        return sum;
    }
};

}  // namespace convops::gpu
