// Narrow groups and depthwise multipliers on the FMA units, forward and backward-data.
#include "gpu/kernels/grouped_conv.hpp"
#include "gpu/kernels/grouped_weights.hpp"
#include "gpu/kernels/instantiate.hpp"

namespace convops::gpu {

std::vector<GroupedConvKernel> grouped_conv_kernels() {
    std::vector<GroupedConvKernel> kernels;
    // clang-format off
    add_tiles<GroupedConv,
        // Groups of 4, 8, ... channels, and of 2.
        SlidingTile{.in = 4, .out = 4, .w = 7},
        SlidingTile{.in = 4, .out = 4, .w = 2},
        SlidingTile{.in = 4, .out = 4, .w = 4, .stride = 2},
        SlidingTile{.groups = 2, .in = 2, .out = 2, .w = 7},
        // Multipliers of 2 and of 4, 8, ..., each followed by its backward pass.
        SlidingTile{.groups = 2, .out = 2, .h = 2, .w = 4},
        SlidingTile{.groups = 2, .in = 2, .h = 2, .w = 4},
        SlidingTile{.out = 4, .h = 2, .w = 4},
        SlidingTile{.in = 4, .h = 2, .w = 4},
        // One channel to a thread: any groups, at any alignment.
        SlidingTile{.h = 2, .w = 7},
        SlidingTile{.h = 2, .w = 1, .taps = 4}>(kernels);
    // clang-format on
    return kernels;
}

Kernel<PackGroupedParams> pack_grouped_kernel() { return kernel_of<PackGrouped>(); }

}  // namespace convops::gpu
