// Weight-gradient tiles for instruction sets with 32 vector registers: AVX-512 and NEON.
#include "cpu/kernels/conv/wgrad.hpp"

#include "cpu/kernels/conv/correlate.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const WgradKernels kWgradKernels = {
    // Channels of y by vectors of channels of x.
    .outer = table<
        Outer<GemmTile{.mr = 6, .vectors = 4}>,
        Outer<GemmTile{.mr = 8, .vectors = 3}>,
        Outer<GemmTile{.mr = 12, .vectors = 2}>,
        Outer<GemmTile{.mr = 16, .vectors = 1}>>,
    .correlate = table<
        Correlate<CorrelateTile{.taps = 9, .members = 2}>,
        Correlate<CorrelateTile{.taps = 5, .members = 4}>>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
