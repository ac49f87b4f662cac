// The tables in which the bf16 extensions have nothing to add.
#include "cpu/kernels/args/fast.hpp"
#include "cpu/kernels/args/flat.hpp"
#include "cpu/kernels/args/pool.hpp"

namespace convops::cpu::CONVOPS_ISA {

extern constinit const FastKernels kFastKernels{};
extern constinit const FlatKernels kFlatKernels{};
extern constinit const PoolKernels kPoolKernels{};

}  // namespace convops::cpu::CONVOPS_ISA
