// Weight-gradient tiles for the extensions that multiply pairs of bf16.
#include "cpu/kernels/conv/wgrad.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const WgradKernels kWgradKernels = {
    .outer = table<
        Outer<GemmTile{.mr = 6, .vectors = 4}, Pairs>,
        Outer<GemmTile{.mr = 8, .vectors = 3}, Pairs>,
        Outer<GemmTile{.mr = 12, .vectors = 2}, Pairs>,
        Outer<GemmTile{.mr = 16, .vectors = 1}, Pairs>>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
