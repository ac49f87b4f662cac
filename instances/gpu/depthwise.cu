// Depthwise convolution, forward and backward-data. Large tiles load each pixel the fewest times;
// small ones keep every multiprocessor busy at small batches. Backward, every stride slides by one.
#include "gpu/kernels/grouped_conv.hpp"
#include "gpu/kernels/instantiate.hpp"

namespace convops::gpu {

std::vector<GroupedConvKernel> depthwise_conv_kernels() {
    std::vector<GroupedConvKernel> kernels;
    // clang-format off
    add_tiles<GroupedConv,
        SlidingTile{.groups = 4, .h = 2, .w = 7, .taps = 3},
        SlidingTile{.groups = 4, .h = 1, .w = 2, .taps = 3},
        SlidingTile{.groups = 4, .h = 2, .w = 4, .taps = 3, .stride = 2},
        SlidingTile{.groups = 4, .h = 2, .w = 7, .taps = 5},
        SlidingTile{.groups = 4, .h = 2, .w = 4, .taps = 5, .stride = 2},
        SlidingTile{.groups = 4, .h = 2, .w = 7, .taps = 7},
        SlidingTile{.groups = 4, .h = 1, .w = 2, .taps = 7},
        SlidingTile{.groups = 4, .h = 1, .w = 1, .taps = 4}>(kernels);
    // clang-format on
    return kernels;
}

}  // namespace convops::gpu
