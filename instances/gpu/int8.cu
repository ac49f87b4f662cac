// Depthwise layers, narrow groups and pooling on 8-bit codes. Each kernel serves u8 and s8.
#include "gpu/kernels/global_pool.hpp"
#include "gpu/kernels/grouped_conv.hpp"
#include "gpu/kernels/instantiate.hpp"
#include "gpu/kernels/pool_forward.hpp"

namespace convops::gpu {
namespace {

// clang-format off
template <Reduction kReduction>
void add_forward(std::vector<PoolKernel>& kernels) {
    add_int8_tiles<PoolForward,
        PoolTile{.reduction = kReduction, .h = 2, .w = 2},
        PoolTile{.reduction = kReduction, .h = 3, .w = 3},
        PoolTile{.reduction = kReduction, .h = 1, .w = 4},
        PoolTile{.reduction = kReduction, .adjacent = false, .h = 1, .w = 4}>(kernels);
}

template <Reduction kReduction>
void add_global(std::vector<GlobalPoolKernel>& kernels) {
    add_int8_tiles<GlobalPool,
        GlobalPoolTile{.reduction = kReduction, .vector = PlaneVector::kChannels},
        GlobalPoolTile{.reduction = kReduction, .vector = PlaneVector::kPixels},
        GlobalPoolTile{.reduction = kReduction, .vector = PlaneVector::kNone}>(kernels);
}
// clang-format on

}  // namespace

std::vector<GroupedConvKernel> int8_grouped_kernels() {
    std::vector<GroupedConvKernel> kernels;
    // clang-format off
    add_int8_tiles<GroupedConv,
        SlidingTile{.groups = 4, .h = 2, .w = 7, .taps = 3},
        SlidingTile{.groups = 4, .h = 1, .w = 2, .taps = 3},
        SlidingTile{.groups = 4, .h = 2, .w = 4, .taps = 3, .stride = 2},
        SlidingTile{.groups = 4, .h = 2, .w = 7, .taps = 5},
        SlidingTile{.groups = 4, .h = 1, .w = 1, .taps = 4},
        // Groups of 4, 8, ... channels; then any groups, at any alignment.
        SlidingTile{.in = 4, .out = 4, .w = 7},
        SlidingTile{.h = 2, .w = 1, .taps = 4}>(kernels);
    // clang-format on
    return kernels;
}

std::vector<PoolKernel> int8_pool_kernels() {
    std::vector<PoolKernel> kernels;
    add_forward<Reduction::kAverage>(kernels);
    add_forward<Reduction::kMax>(kernels);
    return kernels;
}

std::vector<GlobalPoolKernel> int8_global_pool_kernels() {
    std::vector<GlobalPoolKernel> kernels;
    add_global<Reduction::kAverage>(kernels);
    add_global<Reduction::kMax>(kernels);
    return kernels;
}

}  // namespace convops::gpu
