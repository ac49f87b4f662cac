// Indirect GEMM tiles for instruction sets with 16 vector registers: AVX2 and the baseline.
#include "cpu/kernels/conv/igemm.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const IgemmKernels kIgemmKernels = {
    // Pixels by vectors of channels. Wide tiles load the least; the rest fit other channel counts.
    .broadcast = table<
        Broadcast<GemmTile{.mr = 6, .vectors = 2}>,
        BroadcastWithLast<GemmTile{.mr = 4, .vectors = 3}, GemmTile{.mr = 6, .vectors = 2}>,
        Broadcast<GemmTile{.mr = 10, .vectors = 1}>,
        Broadcast<GemmTile{.mr = 6, .vectors = 2}, FloatsBy<DType::kF16>>,
        Broadcast<GemmTile{.mr = 6, .vectors = 2}, FloatsBy<DType::kBF16>>>,
    .dot = table<
        Dot<DotTile{.mr = 8, .nr = 1}>,
        Dot<DotTile{.mr = 4, .nr = 3}>>,
    .butterfly = table<
        Butterfly<ButterflyTile{.mr = 6, .members = 2}>,
        Butterfly<ButterflyTile{.mr = 3, .members = 4}>>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
