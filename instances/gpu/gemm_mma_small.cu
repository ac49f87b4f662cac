// f16 and bf16 on mma.sync, for small batches and few channels.
#include "gpu/kernels/gemm/gemm.hpp"
#include "gpu/kernels/gemm/instruction/mma.hpp"
#include "gpu/kernels/gemm/main_loop/async_copies.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

template <class Shape>
using MmaGemm = OneTaskGemm<Shape, MmaWarp<Shape>, AsyncCopyLoop>;

void add_small_mma_gemms(GemmKernels& kernels) {
    using enum Passes;
    using enum Unit;
    // clang-format off
    add_16_bit_gemms<MmaGemm,
        // Two stages leave room for more blocks, which suits the short sums of 1x1 layers.
        GemmTile{.unit = kMma, .m = 128, .n = 64, .k = 32, .stages = 2},
        GemmTile{.unit = kMma, .m = 128, .n = 64, .k = 64, .stages = 3},
        GemmTile{.unit = kMma, .m = 64, .n = 128, .k = 64, .stages = 3},
        GemmTile{.unit = kMma, .m = 64, .n = 64, .k = 64, .stages = 4},
        GemmTile{.unit = kMma, .m = 128, .n = 32, .k = 32, .stages = 4, .warps_m = 4, .warps_n = 1},
        GemmTile{.unit = kMma, .m = 64, .n = 32, .k = 64, .stages = 5, .warps_m = 4, .warps_n = 1},
        // Groups of 16 and 32 channels, which are the rows of their weight gradient.
        GemmTile{.unit = kMma, .m = 128, .n = 16, .k = 64, .stages = 3, .warps_m = 4, .warps_n = 1, .passes = kGather},
        GemmTile{.unit = kMma, .m = 16, .n = 64, .k = 64, .stages = 4, .warps_m = 1, .passes = kGradient},
        GemmTile{.unit = kMma, .m = 32, .n = 128, .k = 32, .stages = 4, .warps_m = 1, .warps_n = 4, .passes = kGradient},
        // Loads of four channels halve the padding of a first layer.
        GemmTile{.unit = kMma, .m = 128, .n = 64, .k = 32, .stages = 3, .load_bytes = 8},
        GemmTile{.unit = kMma, .m = 64, .n = 128, .k = 32, .stages = 4, .load_bytes = 8}>(kernels);
    // clang-format on
}

}  // namespace convops::gpu
