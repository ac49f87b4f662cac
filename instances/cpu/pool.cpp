// Pooling tiles, for every instruction set.
#include "cpu/kernels/pool.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const PoolKernels kPoolKernels = {
    // Vectors of channels of one pixel.
    .interleaved = tiles<Interleaved,
        Tile{.vectors = 4},
        Tile{.vectors = 8}>,
    // Planes, each with one vector of pixels.
    .planar = tiles<Planar,
        Tile{.rows = 4},
        Tile{.rows = 8}>,
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
