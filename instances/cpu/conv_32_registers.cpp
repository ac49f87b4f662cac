// Convolution tiles for instruction sets with 32 vector registers: AVX-512 and NEON.
#include "cpu/kernels/conv/depthwise.hpp"
#include "cpu/kernels/conv/depthwise_wgrad.hpp"
#include "cpu/kernels/conv/igemm.hpp"
#include "cpu/kernels/conv/wgrad.hpp"
#include "cpu/kernels/conv/winograd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const ConvKernels kConvKernels = {
    // Pixels by vectors of channels. Wide tiles load the least; the rest fit other channel counts.
    .broadcast = table<
        Broadcast<GemmTile{.mr = 6, .vectors = 4}>,
        Broadcast<GemmTile{.mr = 5, .vectors = 5}>,
        Broadcast<GemmTile{.mr = 4, .vectors = 6}>,
        Broadcast<GemmTile{.mr = 9, .vectors = 3}>,
        Broadcast<GemmTile{.mr = 12, .vectors = 2}>,
        Broadcast<GemmTile{.mr = 12, .vectors = 1}>,
        Broadcast<GemmTile{.mr = 6, .vectors = 4}, FloatsBy<DType::kF16>>,
        Broadcast<GemmTile{.mr = 6, .vectors = 4}, FloatsBy<DType::kBF16>>>,
    .dot = table<
        Dot<DotTile{.mr = 10, .nr = 1}>,
        Dot<DotTile{.mr = 8, .nr = 3}>,
        Dot<DotTile{.mr = 6, .nr = 4}>>,
    .butterfly = table<
        Butterfly<ButterflyTile{.mr = 8, .members = 2}>,
        Butterfly<ButterflyTile{.mr = 6, .members = 4}>>,
    // The side of a square of results.
    .winograd = table<Winograd<2>, Winograd<4>>,
    .depthwise = table<
        Depthwise<DepthwiseTile{.rows = 2, .pixels = 7}>,
        Depthwise<DepthwiseTile{.rows = 2, .pixels = 8}>,
        Depthwise<DepthwiseTile{.rows = 1, .pixels = 14}>>,
    // Pixels of a row.
    .depthwise_wgrad = table<DepthwiseWgrad<7>, DepthwiseWgrad<14>>,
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
