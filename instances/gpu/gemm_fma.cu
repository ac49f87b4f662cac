// Strict f32 on any GPU. A thread's tile is 8x8 sums, or 8x4 in the narrow ones.
#include "gpu/kernels/gemm/gemm.hpp"
#include "gpu/kernels/gemm/instruction/lanes.hpp"
#include "gpu/kernels/gemm/main_loop/registers.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

template <class Shape>
using FmaGemm = OneTaskGemm<Shape, FmaWarp<Shape>, RegisterLoop>;

void add_fma_gemms(GemmKernels& kernels) {
    using enum Unit;
    // clang-format off
    add_gemms<FmaGemm, float,
        GemmTile{.unit = kFma, .m = 128, .n = 128, .k = 16, .warps_m = 4, .warps_n = 2},
        GemmTile{.unit = kFma, .m = 128, .n = 64, .k = 16, .warps_m = 4, .warps_n = 1},
        GemmTile{.unit = kFma, .m = 64, .n = 64, .k = 16},
        GemmTile{.unit = kFma, .m = 64, .n = 32, .k = 16, .warps_m = 4, .warps_n = 1}>(kernels);
    // clang-format on
}

}  // namespace convops::gpu
