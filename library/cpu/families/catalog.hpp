// Makes instances of the CPU families and the micro-kernels of an instruction set.
#pragma once

#include "core/catalog/catalog.hpp"
#include "cpu/kernels/args/conv.hpp"
#include "cpu/kernels/args/pool.hpp"

namespace convops::cpu {

// The tables of one instruction set.
struct Tables {
    const Isa& isa;
    const ConvKernels& conv;
    const PoolKernels& pool;
};

void add_generic_instances(Catalog& catalog);
void add_tuned_instances(Catalog& catalog, const Tables& tables);

}  // namespace convops::cpu

// Declares cpu::NAME::kTables, over what the sources that are built for that instruction set
// define.
#define CONVOPS_DECLARE_ISA(NAME)                                      \
    namespace convops::cpu::NAME {                                     \
    extern const Isa kIsa;                                             \
    extern const ConvKernels kConvKernels;                             \
    extern const PoolKernels kPoolKernels;                             \
    inline constexpr Tables kTables{kIsa, kConvKernels, kPoolKernels}; \
    }
