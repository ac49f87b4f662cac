// Starting one kernel.
#pragma once

#include "gpu/runtime/runtime.hpp"

namespace convops::gpu {

// The kernel must have been loaded on the current device.
template <class Params>
void launch(const Kernel<Params>& kernel, Grid grid, const std::type_identity_t<Params>& params,
            const Queue& queue) {
    if (grid.threads == 0) grid.threads = kernel.threads;
    runtime::launch(kernel.entry, grid, &params, queue.stream);
}

// The blocks for a grid-stride loop over `items`: enough to fill the device many times, no more.
inline int64_t blocks_for(int64_t items, int64_t threads, const GpuHardware& gpu) {
    constexpr int64_t kBlocksPerMultiprocessor = 32;
    return std::clamp<int64_t>(ceil_div(items, threads), 1,
                               kBlocksPerMultiprocessor * gpu.multiprocessors);
}

}  // namespace convops::gpu
