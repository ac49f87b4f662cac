// The transposes between channels-first and channels-last. Thin tiles serve few channels.
#include "gpu/kernels/transpose.hpp"

namespace convops::gpu {
namespace {

template <TransposeTile... kTiles>
std::array<TransposeKernel, sizeof...(kTiles)> table() {
    return {TransposeKernel{kTiles, kernel_of<Transpose<kTiles>>()}...};
}

}  // namespace

std::span<const TransposeKernel> transpose_kernels() {
    // clang-format off
    static const auto kernels = table<
        TransposeTile{.element_bytes = 1, .rows = 64, .columns = 64, .vector = 4},
        TransposeTile{.element_bytes = 1, .rows = 64, .columns = 64},
        TransposeTile{.element_bytes = 2, .rows = 64, .columns = 64, .vector = 4},
        TransposeTile{.element_bytes = 2, .rows = 64, .columns = 64},
        TransposeTile{.element_bytes = 2, .rows = 16, .columns = 256},
        TransposeTile{.element_bytes = 2, .rows = 256, .columns = 16},
        TransposeTile{.element_bytes = 2, .rows = 4, .columns = 1024},
        TransposeTile{.element_bytes = 2, .rows = 1024, .columns = 4},
        TransposeTile{.element_bytes = 4, .rows = 64, .columns = 64, .vector = 4},
        TransposeTile{.element_bytes = 4, .rows = 64, .columns = 64},
        TransposeTile{.element_bytes = 4, .rows = 16, .columns = 256},
        TransposeTile{.element_bytes = 4, .rows = 256, .columns = 16},
        TransposeTile{.element_bytes = 4, .rows = 4, .columns = 1024},
        TransposeTile{.element_bytes = 4, .rows = 1024, .columns = 4},
        TransposeTile{.element_bytes = 8, .rows = 64, .columns = 64}>();
    // clang-format on
    return kernels;
}

}  // namespace convops::gpu
