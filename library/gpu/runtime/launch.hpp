// How a family starts its kernels.
#pragma once

#include "core/catalog/instance.hpp"
#include "gpu/runtime/runtime.hpp"

namespace convops::gpu {

// Making a plan rehearses its launch once, with pointers that lead nowhere: launch() then only
// loads each kernel. So a real run loads no module, and can be captured in a graph.
bool is_rehearsal(const Queue& queue);

template <class Params>
void launch(const Kernel<Params>& kernel, Grid grid, const std::type_identity_t<Params>& params,
            const Queue& queue) {
    if (is_rehearsal(queue)) return runtime::load(kernel.entry, grid.shared_bytes);
    if (grid.threads == 0) grid.threads = kernel.threads;
    runtime::launch(kernel.entry, grid, &params, queue.stream);
}

// The blocks for a grid-stride loop over `items`: enough to fill the device many times, no more.
inline int64_t blocks_for(int64_t items, int64_t threads, const GpuHardware& gpu) {
    constexpr int64_t kBlocksPerMultiprocessor = 32;
    return std::clamp<int64_t>(ceil_div(items, threads), 1,
                               kBlocksPerMultiprocessor * gpu.multiprocessors);
}

// Wraps an instance so that its plans rehearse, and run on their own device whichever is current.
std::unique_ptr<Instance> bind_to_device(std::unique_ptr<Instance> instance);

}  // namespace convops::gpu
