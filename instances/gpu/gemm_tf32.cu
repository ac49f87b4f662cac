// f32 on mma.sync, under the TF32 permission.
#include "gpu/kernels/gemm/gemm.hpp"
#include "gpu/kernels/gemm/instruction/mma.hpp"
#include "gpu/kernels/gemm/main_loop/async_copies.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

template <class Shape>
using MmaGemm = OneTaskGemm<Shape, MmaWarp<Shape>, AsyncCopyLoop>;

void add_tf32_gemms(GemmKernels& kernels) {
    using enum Unit;
    // clang-format off
    add_gemms<MmaGemm, float,
        GemmTile{.unit = kMma, .m = 256, .n = 128, .k = 16, .stages = 3, .warps_m = 4},
        GemmTile{.unit = kMma, .m = 128, .n = 128, .k = 32, .stages = 3, .warps_n = 4},
        GemmTile{.unit = kMma, .m = 128, .n = 64, .k = 16, .stages = 4},
        GemmTile{.unit = kMma, .m = 64, .n = 64, .k = 32, .stages = 4},
        GemmTile{.unit = kMma, .m = 64, .n = 32, .k = 32, .stages = 5, .warps_m = 4, .warps_n = 1}>(kernels);
    // clang-format on
}

}  // namespace convops::gpu
