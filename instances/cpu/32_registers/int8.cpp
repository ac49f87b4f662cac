// int8 tiles for instruction sets with 32 vector registers: AVX-512 and NEON, with and without dot
// products.
#include "cpu/kernels/int8/table.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Pixels by vectors of channels. Wide tiles load the least; the rest fit other channel counts.
// clang-format off
extern constinit const Int8Kernels kInt8Kernels = int8_kernels(
    tiles<Int8Dense,
        Int8Tile{.mr = 6, .vectors = 4},
        Int8Tile{.mr = 8, .vectors = 3},
        Int8Tile{.mr = 9, .vectors = 2},
        Int8Tile{.mr = 9, .vectors = 1}>,
    tiles<Int8Narrow,
        Int8Tile{.mr = kWordCodes == 4 ? 6 : 9, .vectors = kWordCodes}>,
    tiles<Int8Depthwise,
        Int8Tile{.mr = 4, .vectors = 4},
        Int8Tile{.mr = 5, .vectors = 3},
        Int8Tile{.mr = 7, .vectors = 2}>);
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
