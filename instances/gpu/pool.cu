// Pooling. The tiles of one row take windows of any width.
#include "gpu/kernels/global_pool.hpp"
#include "gpu/kernels/instantiate.hpp"
#include "gpu/kernels/pool_backward.hpp"
#include "gpu/kernels/pool_forward.hpp"

namespace convops::gpu {
namespace {

// clang-format off
template <Reduction kReduction>
void add_forward(std::vector<PoolKernel>& kernels) {
    add_tiles<PoolForward,
        PoolTile{.reduction = kReduction, .h = 2, .w = 2},
        PoolTile{.reduction = kReduction, .h = 3, .w = 3},
        PoolTile{.reduction = kReduction, .h = 1, .w = 4},
        PoolTile{.reduction = kReduction, .adjacent = false, .h = 3, .w = 3},
        PoolTile{.reduction = kReduction, .adjacent = false, .h = 1, .w = 4}>(kernels);
}

template <Reduction kReduction>
void add_backward(std::vector<PoolKernel>& kernels) {
    add_tiles<PoolBackward,
        PoolTile{.reduction = kReduction, .backward = true},
        PoolTile{.reduction = kReduction, .adjacent = false, .backward = true}>(kernels);
}

template <Reduction kReduction>
void add_global(std::vector<GlobalPoolKernel>& kernels) {
    add_tiles<GlobalPool,
        GlobalPoolTile{.reduction = kReduction, .vector = PlaneVector::kChannels},
        GlobalPoolTile{.reduction = kReduction, .vector = PlaneVector::kPixels},
        GlobalPoolTile{.reduction = kReduction, .vector = PlaneVector::kNone}>(kernels);
}
// clang-format on

}  // namespace

std::vector<PoolKernel> pool_kernels() {
    std::vector<PoolKernel> kernels;
    add_forward<Reduction::kAverage>(kernels);
    add_forward<Reduction::kMax>(kernels);
    add_forward<Reduction::kMaxWithIndices>(kernels);
    add_backward<Reduction::kAverage>(kernels);
    add_backward<Reduction::kMaxWithIndices>(kernels);
    return kernels;
}

std::vector<GlobalPoolKernel> global_pool_kernels() {
    std::vector<GlobalPoolKernel> kernels;
    add_global<Reduction::kAverage>(kernels);
    add_global<Reduction::kMaxWithIndices>(kernels);
    return kernels;
}

}  // namespace convops::gpu
