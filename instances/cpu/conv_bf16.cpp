// Convolution tiles for the extensions that multiply pairs of bf16, and round to it, by
// instruction.
#include "cpu/kernels/args/pool.hpp"
#include "cpu/kernels/conv/depthwise.hpp"
#include "cpu/kernels/conv/igemm.hpp"
#include "cpu/kernels/conv/wgrad.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const ConvKernels kConvKernels = {
    .broadcast = table<
        Broadcast<GemmTile{.mr = 6, .vectors = 4}, Pairs>,
        Broadcast<GemmTile{.mr = 9, .vectors = 3}, Pairs>,
        Broadcast<GemmTile{.mr = 12, .vectors = 2}, Pairs>>,
    .depthwise = table<
        Depthwise<DepthwiseTile{.rows = 2, .pixels = 7}>>,
    .outer = table<
        Outer<GemmTile{.mr = 6, .vectors = 4}, Pairs>,
        Outer<GemmTile{.mr = 8, .vectors = 3}, Pairs>,
        Outer<GemmTile{.mr = 12, .vectors = 2}, Pairs>>,
};
// clang-format on

extern constinit const PoolKernels kPoolKernels{};

}  // namespace convops::cpu::CONVOPS_ISA
