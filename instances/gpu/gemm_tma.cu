// f16 and bf16 on Hopper's wgmma, in a persistent kernel that TMA feeds.
#include "gpu/kernels/gemm/persistent.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

void add_tma_gemms(GemmKernels& kernels) {
    using enum Unit;
    // clang-format off
    add_16_bit_gemms<PersistentGemm, WgmmaWarp,
        GemmTile{.unit = kTma, .m = 128, .n = 256, .k = 64, .stages = 4, .warps_m = 8, .warps_n = 1},
        GemmTile{.unit = kTma, .m = 256, .n = 128, .k = 64, .stages = 4, .warps_m = 8, .warps_n = 1},
        GemmTile{.unit = kTma, .m = 256, .n = 64, .k = 64, .stages = 4, .warps_m = 8, .warps_n = 1},
        // Two of these share a multiprocessor, so that one multiplies while the other stores.
        GemmTile{.unit = kTma, .m = 128, .n = 128, .k = 64, .stages = 3, .warps_m = 4, .warps_n = 1},
        GemmTile{.unit = kTma, .m = 64, .n = 128, .k = 64, .stages = 4, .warps_m = 4, .warps_n = 1}>(kernels);
    // clang-format on
}

}  // namespace convops::gpu
