// Convolution tiles for instruction sets with 16 vector registers: AVX2 and the baseline.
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
        Broadcast<GemmTile{.mr = 6, .vectors = 2}>,
        Broadcast<GemmTile{.mr = 4, .vectors = 3}>,
        Broadcast<GemmTile{.mr = 10, .vectors = 1}>,
        Broadcast<GemmTile{.mr = 6, .vectors = 2}, FloatsBy<DType::kF16>>,
        Broadcast<GemmTile{.mr = 6, .vectors = 2}, FloatsBy<DType::kBF16>>>,
    .dot = table<
        Dot<DotTile{.mr = 8, .nr = 1}>,
        Dot<DotTile{.mr = 4, .nr = 3}>>,
    .butterfly = table<
        Butterfly<ButterflyTile{.mr = 6, .members = 2}>,
        Butterfly<ButterflyTile{.mr = 3, .members = 4}>>,
    // The side of a square of results.
    .winograd = table<Winograd<2>, Winograd<4>>,
    .depthwise = table<
        Depthwise<DepthwiseTile{.rows = 2, .pixels = 4}>,
        Depthwise<DepthwiseTile{.rows = 1, .pixels = 7}>,
        Depthwise<DepthwiseTile{.rows = 1, .pixels = 8}>>,
    // Pixels of a row.
    .depthwise_wgrad = table<DepthwiseWgrad<7>>,
    // Channels of y by vectors of channels of x.
    .outer = table<
        Outer<GemmTile{.mr = 6, .vectors = 2}>,
        Outer<GemmTile{.mr = 4, .vectors = 3}>,
        Outer<GemmTile{.mr = 12, .vectors = 1}>>,
    .correlate = table<
        Correlate<CorrelateTile{.taps = 5, .members = 2}>>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
