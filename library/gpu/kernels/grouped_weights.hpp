// Between a weight tensor and the order that the grouped kernels use. These weights are few, so one
// kernel serves every dtype.
#pragma once

#include "gpu/families/grouped_params.hpp"
#include "gpu/primitives.hpp"

namespace convops::gpu {

struct PackGrouped {
    using Params = PackGroupedParams;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& p) {
        const int index = block_index() * kThreads + thread_index();
        if (index >= p.map.size) return;
        store_element(
            p.packed, p.packed_dtype, index,
            load_element(p.weights.data, p.dtype, p.map.offset(index, p.weights.strides)));
    }
};

// Adds partial gradients in a fixed order. There may be more of them than there are weights, so
// several threads share each weight.
struct SumPartials {
    using Params = SumPartialsParams;
    static constexpr int kThreads = 256;
    static constexpr int kSharers = kThreads / kSumsPerBlock;
    static constexpr int kFloat = sizeof(float);

    CONVOPS_DEVICE static void run(const Params& p) {
        const int index = block_index() * kSumsPerBlock + thread_index() % kSumsPerBlock;
        const int sharer = thread_index() / kSumsPerBlock;
        const int splits = index < p.map.size ? p.splits : 0;
        float sum = 0;
        for (int split = sharer; split < splits; split += kSharers) {
            sum += p.partials[int64_t{split} * p.map.size + index];
        }
        store_shared(thread_index() * kFloat, sum);
        barrier();
        if (sharer != 0 || index >= p.map.size) return;

        for (int other = 1; other < kSharers; ++other) {
            sum += load_shared<float>((other * kSumsPerBlock + thread_index()) * kFloat);
        }
        sum *= p.epilogue.alpha;
        if (p.addend.data) {
            sum += p.epilogue.beta *
                   load_element(p.addend.data, p.dtype, p.map.offset(index, p.addend.strides));
        }
        store_element(p.weights.data, p.dtype, p.map.offset(index, p.weights.strides), sum);
    }
};

}  // namespace convops::gpu
