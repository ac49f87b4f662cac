// u8 and s8 on mma.sync, forward.
#include "gpu/kernels/gemm/gemm.hpp"
#include "gpu/kernels/gemm/instruction/mma.hpp"
#include "gpu/kernels/gemm/main_loop/async_copies.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

template <class Shape>
using MmaGemm = OneTaskGemm<Shape, MmaWarp<Shape>, AsyncCopyLoop>;

// The instruction names the source's sign, and cp.async cannot change it, so each has its kernels.
template <class T>
void add_mma_gemms_of(GemmKernels& kernels) {
    using enum Unit;
    // clang-format off
    add_gemms<MmaGemm, T,
        GemmTile{.unit = kMma, .m = 128, .n = 128, .k = 64, .stages = 3, .warps_n = 4},
        GemmTile{.unit = kMma, .m = 128, .n = 64, .k = 64, .stages = 4},
        GemmTile{.unit = kMma, .m = 64, .n = 64, .k = 128, .stages = 4},
        GemmTile{.unit = kMma, .m = 64, .n = 32, .k = 128, .stages = 4, .warps_m = 4, .warps_n = 1},
        // Loads of four channels quarter the padding of a first layer.
        GemmTile{.unit = kMma, .m = 64, .n = 64, .k = 64, .stages = 3, .load_bytes = 4}>(kernels);
    // clang-format on
}

void add_int8_mma_gemms(GemmKernels& kernels) {
    add_mma_gemms_of<uint8_t>(kernels);
    add_mma_gemms_of<int8_t>(kernels);
}

}  // namespace convops::gpu
