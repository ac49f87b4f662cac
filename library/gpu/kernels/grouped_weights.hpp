// Packs weights in the order that the grouped kernels use. These weights are few, so one
// kernel serves every dtype.
#pragma once

#include "gpu/params/grouped.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

struct PackGrouped {
    using Params = PackGroupedParams;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& p) {
        const int index = block_index() * kThreads + thread_index();
        if (index >= p.map.size) return;
        p.packed[index] =
            load_element(p.weights.data, p.dtype, p.map.offset(index, p.weights.strides));
    }
};

}  // namespace convops::gpu
