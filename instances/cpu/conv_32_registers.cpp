// Convolution tiles for instruction sets with 32 vector registers: AVX-512 and NEON.
#include "cpu/kernels/conv/depthwise.hpp"
#include "cpu/kernels/conv/igemm.hpp"
#include "cpu/kernels/conv/wgrad.hpp"
#include "cpu/kernels/conv/winograd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const ConvKernels kConvKernels = {
    // Pixels by vectors of channels. Wide tiles load the least; the rest fit other channel counts.
    .broadcast = tiles<Broadcast,
        Tile{.rows = 6, .vectors = 4},
        Tile{.rows = 5, .vectors = 5},
        Tile{.rows = 4, .vectors = 6},
        Tile{.rows = 9, .vectors = 3},
        Tile{.rows = 12, .vectors = 2},
        Tile{.rows = 12, .vectors = 1}>,
#ifdef CONVOPS_ISA_PAIRS
    .pair_broadcast = pair_tiles<PairBroadcast,
        Tile{.rows = 6, .vectors = 4},
        Tile{.rows = 9, .vectors = 3},
        Tile{.rows = 12, .vectors = 2}>,
#endif
    // Pixels by result channels.
    .dot = tiles<Dot,
        Tile{.rows = 10, .vectors = 1},
        Tile{.rows = 8, .vectors = 3},
        Tile{.rows = 6, .vectors = 4}>,
    // Pixels by members of a group.
    .butterfly = tiles<Butterfly,
        Tile{.rows = 8, .vectors = 2},
        Tile{.rows = 6, .vectors = 4}>,
    // The side of a square of results.
    .winograd = tiles<Winograd,
        Tile{.rows = 2},
        Tile{.rows = 4}>,
    // Pixels of a row.
    .depthwise = tiles<Depthwise,
        Tile{.rows = 7},
        Tile{.rows = 8},
        Tile{.rows = 14}>,
    .depthwise_gradient = tiles<DepthwiseGradient,
        Tile{.rows = 7},
        Tile{.rows = 14}>,
    // Channels of y by vectors of channels of x.
    .outer = tiles<Outer,
        Tile{.rows = 6, .vectors = 4},
        Tile{.rows = 8, .vectors = 3},
        Tile{.rows = 12, .vectors = 2},
        Tile{.rows = 16, .vectors = 1}>,
    // Taps by members of a group.
    .correlate = tiles<Correlate,
        Tile{.rows = 9, .vectors = 2},
        Tile{.rows = 5, .vectors = 4}>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
