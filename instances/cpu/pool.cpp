// Pooling tiles, for every instruction set.
#include "cpu/kernels/pool/pool.hpp"
#include "cpu/kernels/pool/window_pool.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const PoolKernels kPoolKernels = {
    // Vectors of channels of one pixel.
    .interleaved = tiles<Interleaved,
        Tile{.vectors = 8}>,
    // Planes, each with one vector of pixels.
    .planar = tiles<Planar,
        Tile{.rows = 8}>,
    // The side of a window.
    .window = tiles<WindowPool,
        Tile{.rows = 2},
        Tile{.rows = 3}>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
