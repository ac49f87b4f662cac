// Depthwise tiles for the extensions that round to bf16 by instruction.
#include "cpu/kernels/conv/depthwise.hpp"
#include "cpu/kernels/conv/depthwise_wgrad.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const DepthwiseKernels kDepthwiseKernels = {
    .data = table<
        Depthwise<DepthwiseTile{.rows = 2, .pixels = 7}>,
        Depthwise<DepthwiseTile{.rows = 1, .pixels = 14}>>,
    // Pixels of a row.
    .wgrad = table<DepthwiseWgrad<7>, DepthwiseWgrad<14>>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
