// f16 and bf16 on mma.sync, for small batches and few channels.
#include "gpu/kernels/gemm/warp_mma.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

void add_small_mma_gemms(GemmKernels& kernels) {
    using enum Unit;
    // clang-format off
    add_16_bit_gemms<Gemm, MmaWarp,
        // Two stages leave room for more blocks, which suits the short sums of 1x1 layers.
        GemmTile{.unit = kMma, .m = 128, .n = 64, .k = 32, .stages = 2},
        GemmTile{.unit = kMma, .m = 128, .n = 64, .k = 64, .stages = 3},
        GemmTile{.unit = kMma, .m = 64, .n = 128, .k = 64, .stages = 3},
        GemmTile{.unit = kMma, .m = 64, .n = 64, .k = 64, .stages = 4},
        GemmTile{.unit = kMma, .m = 128, .n = 32, .k = 32, .stages = 4, .warps_m = 4, .warps_n = 1},
        GemmTile{.unit = kMma, .m = 64, .n = 32, .k = 64, .stages = 5, .warps_m = 4, .warps_n = 1},
        // Loads of four channels halve the padding of a first layer.
        GemmTile{.unit = kMma, .m = 128, .n = 64, .k = 32, .stages = 3, .load_bytes = 8},
        GemmTile{.unit = kMma, .m = 64, .n = 128, .k = 32, .stages = 4, .load_bytes = 8}>(kernels);
    // clang-format on
}

}  // namespace convops::gpu
