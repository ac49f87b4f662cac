// The weight gradient of depthwise and narrow-group convolutions on the FMA units. Here `h` counts
// the rows of the kernel that one thread sums.
#include "gpu/kernels/grouped_gradient.hpp"

#include "gpu/kernels/instantiate.hpp"

namespace convops::gpu {

std::vector<GroupedGradientKernel> grouped_gradient_kernels() {
    std::vector<GroupedGradientKernel> kernels;
    // clang-format off
    add_tiles<GroupedGradient,
        SlidingTile{.groups = 4, .h = 3, .w = 7, .taps = 3},
        SlidingTile{.groups = 4, .h = 3, .w = 4, .taps = 3},
        SlidingTile{.groups = 4, .h = 3, .w = 2, .taps = 3, .stride = 2},
        SlidingTile{.groups = 4, .h = 1, .w = 7, .taps = 5},
        SlidingTile{.groups = 4, .h = 1, .w = 4, .taps = 5, .stride = 2},
        SlidingTile{.groups = 4, .h = 1, .w = 7, .taps = 7},
        SlidingTile{.in = 4, .out = 4, .w = 7},
        SlidingTile{.in = 4, .out = 4, .w = 4, .stride = 2},
        SlidingTile{.groups = 2, .out = 2, .h = 3, .w = 4},
        SlidingTile{.out = 4, .h = 3, .w = 4},
        SlidingTile{.h = 3, .w = 7},
        SlidingTile{.h = 3, .w = 1, .taps = 4}>(kernels);
    // clang-format on
    return kernels;
}

}  // namespace convops::gpu
