// Pooling tiles, for every instruction set.
#include "cpu/kernels/pool/axis_pool.hpp"
#include "cpu/kernels/pool/powers.hpp"
#include "cpu/kernels/pool/scatter_by_index.hpp"
#include "cpu/kernels/pool/window_pool.hpp"

namespace convops::cpu::CONVOPS_ISA {

extern constinit const PoolKernels kPoolKernels = {
    .axis = table<AxisPool<8>>,                // vectors
    .scatter_by_tap = table<ScatterByTap<4>>,  // vectors
    .scatter_by_index = table<ScatterByIndex>,
    .window = table<WindowPool<2>, WindowPool<3>>,  // the side of a window
    .apply_powers = apply_powers,
};

}  // namespace convops::cpu::CONVOPS_ISA
