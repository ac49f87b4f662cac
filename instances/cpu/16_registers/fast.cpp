// Fast algorithms for instruction sets with 16 vector registers: AVX2 and the baseline.
#include "cpu/kernels/conv/winograd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const FastKernels kFastKernels = {
    // The side of a square of results.
    .winograd = table<Winograd<2>, Winograd<4>>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
