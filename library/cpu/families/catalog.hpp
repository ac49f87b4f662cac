// Makes instances of the CPU families and the micro-kernels of an instruction set.
#pragma once

#include "core/catalog/catalog.hpp"
#include "cpu/kernels/args/fast.hpp"
#include "cpu/kernels/args/flat.hpp"
#include "cpu/kernels/args/pool.hpp"

namespace convops::cpu {

// The tables of one instruction set.
struct Tables {
    const Isa& isa;
    const IgemmKernels& igemm;
    const FastKernels& fast;
    const DepthwiseKernels& depthwise;
    const WgradKernels& wgrad;
    const PoolKernels& pool;
    const FlatKernels& flat;
};

void add_generic_instances(Catalog& catalog);
void add_tuned_instances(Catalog& catalog, const Tables& tables);

}  // namespace convops::cpu

// Declares cpu::NAME::kTables, over what that instruction set's sources define.
#define CONVOPS_DECLARE_ISA(NAME)                                                                  \
    namespace convops::cpu::NAME {                                                                 \
    extern const Isa kIsa;                                                                         \
    extern const IgemmKernels kIgemmKernels;                                                       \
    extern const FastKernels kFastKernels;                                                         \
    extern const DepthwiseKernels kDepthwiseKernels;                                               \
    extern const WgradKernels kWgradKernels;                                                       \
    extern const PoolKernels kPoolKernels;                                                         \
    extern const FlatKernels kFlatKernels;                                                         \
    inline constexpr Tables kTables{kIsa,          kIgemmKernels, kFastKernels, kDepthwiseKernels, \
                                    kWgradKernels, kPoolKernels,  kFlatKernels};                   \
    }
