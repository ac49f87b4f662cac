// Depthwise tiles for instruction sets with 16 vector registers: AVX2 and the baseline.
#include "cpu/kernels/conv/depthwise.hpp"
#include "cpu/kernels/conv/depthwise_wgrad.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const DepthwiseKernels kDepthwiseKernels = {
    .data = table<
        Depthwise<DepthwiseTile{.rows = 2, .pixels = 4}>,
        Depthwise<DepthwiseTile{.rows = 1, .pixels = 5}>,
        Depthwise<DepthwiseTile{.rows = 1, .pixels = 7}>,
        Depthwise<DepthwiseTile{.rows = 1, .pixels = 8}>>,
    // Pixels of a row.
    .wgrad = table<DepthwiseWgrad<7>>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
