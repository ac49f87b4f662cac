// Tiles that multiply floats as 16-bit integers, for instruction sets with 16 vector registers:
// AVX2, AVX-VNNI and the baseline.
#include "cpu/kernels/conv/fixed16.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Pixels by vectors of channels.
// clang-format off
extern constinit const Kernels<IgemmArgs> kFixed16Kernels = table<
    Fixed16<GemmTile{.mr = 6, .vectors = 2}>,
#ifdef CONVOPS_HAS_INT16_ROW_ASM
    Fixed16<GemmTile{.mr = 3, .vectors = 4}>,
#endif
    Fixed16<GemmTile{.mr = 4, .vectors = 3}>>;
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
