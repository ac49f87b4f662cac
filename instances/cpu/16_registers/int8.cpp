// int8 tiles for instruction sets with 16 vector registers: AVX2, AVX-VNNI and the baseline.
#include "cpu/kernels/int8/table.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Pixels by vectors of channels.
// clang-format off
extern constinit const Int8Kernels kInt8Kernels = int8_kernels(
    tiles<Int8Dense,
        Int8Tile{.mr = 6, .vectors = 2},
        Int8Tile{.mr = 9, .vectors = 1}>,
    tiles<Int8Narrow,
        Int8Tile{.mr = kWordCodes == 4 ? 2 : 5, .vectors = kWordCodes}>,
    tiles<Int8Depthwise,
        Int8Tile{.mr = 3, .vectors = 4},
        Int8Tile{.mr = 5, .vectors = 2}>);
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
