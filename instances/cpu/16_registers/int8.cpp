// int8 tiles for instruction sets with 16 vector registers: AVX2, AVX-VNNI and the baseline.
#include "cpu/kernels/int8/conv.hpp"
#include "cpu/kernels/int8/interleave.hpp"
#include "cpu/kernels/int8/pool.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Pixels by vectors of channels.
// clang-format off
extern constinit const Int8Kernels kInt8Kernels = {
    .dense = table<
        Int8Dense<GemmTile{.mr = 6, .vectors = 2}>,
#ifdef CONVOPS_HAS_INT16_ROW_ASM
        Int8Dense<GemmTile{.mr = 3, .vectors = 4}>,
#endif
        Int8Dense<GemmTile{.mr = 9, .vectors = 1}>>,
    .narrow = table<
        Int8Narrow<GemmTile{.mr = kWordCodes == 4 ? 2 : 5, .vectors = kWordCodes}>>,
    .depthwise = table<
        Int8Depthwise<GemmTile{.mr = 3, .vectors = 4}>,
        Int8Depthwise<GemmTile{.mr = 5, .vectors = 2}>>,
    .interleave = interleave_codes,
    .fill = fill_words,
    .max_pool = max_pool_codes,
    .average_pool = average_pool_codes,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
