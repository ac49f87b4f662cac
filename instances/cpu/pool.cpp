// Pooling tiles, for every instruction set.
#include "cpu/kernels/pool/interleaved.hpp"
#include "cpu/kernels/pool/planar.hpp"
#include "cpu/kernels/pool/window_pool.hpp"

namespace convops::cpu::CONVOPS_ISA {

extern constinit const PoolKernels kPoolKernels = {
    .interleaved = table<Interleaved<8>>,           // vectors of channels of one pixel
    .planar = table<Planar<8>>,                     // planes, each with one vector of pixels
    .window = table<WindowPool<2>, WindowPool<3>>,  // the side of a window
};

}  // namespace convops::cpu::CONVOPS_ISA
