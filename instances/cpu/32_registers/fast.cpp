// Fast algorithms for instruction sets with 32 vector registers: AVX-512 and NEON.
#include "cpu/kernels/conv/winograd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const FastKernels kFastKernels = {
    // The side of a square of results.
    .winograd = table<Winograd<2>, Winograd<4>>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
