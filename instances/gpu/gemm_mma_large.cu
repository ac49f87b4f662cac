// f16 and bf16 on mma.sync, for results that fill the device. Steps of 64 need the shared memory of
// a datacentre chip; steps of 32 fit any.
#include "gpu/kernels/gemm/gemm.hpp"
#include "gpu/kernels/gemm/instruction/mma.hpp"
#include "gpu/kernels/gemm/main_loop/async_copies.hpp"
#include "gpu/kernels/gemm/peak.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

template <class Shape>
using MmaGemm = OneTaskGemm<Shape, MmaWarp<Shape>, AsyncCopyLoop>;

void add_large_mma_gemms(GemmKernels& kernels) {
    using enum Unit;
    // clang-format off
    add_16_bit_gemms<MmaGemm,
        GemmTile{.unit = kMma, .m = 256, .n = 128, .k = 32, .stages = 3, .warps_m = 4},
        GemmTile{.unit = kMma, .m = 128, .n = 256, .k = 64, .stages = 3, .warps_n = 4},
        GemmTile{.unit = kMma, .m = 128, .n = 256, .k = 32, .stages = 4, .warps_n = 4},
        GemmTile{.unit = kMma, .m = 256, .n = 64, .k = 32, .stages = 4, .warps_m = 4, .warps_n = 1},
        GemmTile{.unit = kMma, .m = 128, .n = 128, .k = 32, .stages = 3},
        GemmTile{.unit = kMma, .m = 128, .n = 128, .k = 64, .stages = 3, .warps_n = 4}>(kernels);
    // clang-format on
}

void add_mma_peaks(PeakKernels& kernels) {
    constexpr GemmTile kTile{.unit = Unit::kMma, .m = 128, .n = 128, .k = 32};
    kernels.push_back(GemmPeak<MmaWarp, Half, kTile>::describe("sm80"));
    kernels.push_back(GemmPeak<MmaWarp, BFloat16, kTile>::describe("sm80"));
}

}  // namespace convops::gpu
