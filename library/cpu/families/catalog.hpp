// Makes instances of the CPU families and the micro-kernels of an instruction set.
#pragma once

#include "core/catalog/catalog.hpp"
#include "cpu/kernels/args/fast.hpp"
#include "cpu/kernels/args/flat.hpp"
#include "cpu/kernels/args/int8.hpp"
#include "cpu/kernels/args/pool.hpp"
#include "cpu/kernels/args/sampling.hpp"

namespace convops::cpu {

template <class Table>
inline constexpr Table kNoKernels{};

// The tables of one instruction set. An extension has only some.
struct Tables {
    const Isa& isa;
    const IgemmKernels& igemm = kNoKernels<IgemmKernels>;
    const DepthwiseKernels& depthwise = kNoKernels<DepthwiseKernels>;
    const WgradKernels& wgrad = kNoKernels<WgradKernels>;
    const Int8Kernels& int8 = kNoKernels<Int8Kernels>;
    const Kernels<IgemmArgs>& fixed16 = kNoKernels<Kernels<IgemmArgs>>;
    const FastKernels& fast = kNoKernels<FastKernels>;
    const PoolKernels& pool = kNoKernels<PoolKernels>;
    const FlatKernels& flat = kNoKernels<FlatKernels>;
    const SamplingKernels& sampling = kNoKernels<SamplingKernels>;
    const Kernels<IgemmArgs>& amx = kNoKernels<Kernels<IgemmArgs>>;
};

void add_generic_instances(Catalog& catalog);
void add_tuned_instances(Catalog& catalog, const Tables& tables);

}  // namespace convops::cpu

// These declare cpu::NAME::kTables, over what that instruction set's sources define.
#define CONVOPS_DECLARE_TABLES(NAME, ...)            \
    namespace convops::cpu::NAME {                   \
    extern const Isa kIsa;                           \
    extern const IgemmKernels kIgemmKernels;         \
    extern const DepthwiseKernels kDepthwiseKernels; \
    extern const WgradKernels kWgradKernels;         \
    extern const Int8Kernels kInt8Kernels;           \
    extern const Kernels<IgemmArgs> kFixed16Kernels; \
    extern const FastKernels kFastKernels;           \
    extern const PoolKernels kPoolKernels;           \
    extern const FlatKernels kFlatKernels;           \
    extern const SamplingKernels kSamplingKernels;   \
    extern const Kernels<IgemmArgs> kAmxKernels;     \
    inline constexpr Tables kTables{__VA_ARGS__};    \
    }

#define CONVOPS_DECLARE_ISA(NAME)                                                       \
    CONVOPS_DECLARE_TABLES(NAME, kIsa, kIgemmKernels, kDepthwiseKernels, kWgradKernels, \
                           kInt8Kernels, kFixed16Kernels, kFastKernels, kPoolKernels,   \
                           kFlatKernels, kSamplingKernels)
#define CONVOPS_DECLARE_BF16_EXTENSION(NAME) \
    CONVOPS_DECLARE_TABLES(NAME, kIsa, kIgemmKernels, kDepthwiseKernels, kWgradKernels)
#define CONVOPS_DECLARE_F64_EXTENSION(NAME)                                                  \
    CONVOPS_DECLARE_TABLES(NAME, .isa = kIsa, .igemm = kIgemmKernels,                        \
                           .depthwise = kDepthwiseKernels, .wgrad = kWgradKernels,           \
                           .fast = kFastKernels, .pool = kPoolKernels, .flat = kFlatKernels, \
                           .sampling = kSamplingKernels)
#define CONVOPS_DECLARE_AMX_EXTENSION(NAME) \
    CONVOPS_DECLARE_TABLES(NAME, .isa = kIsa, .amx = kAmxKernels)
#define CONVOPS_DECLARE_DOT_EXTENSION(NAME, BASE)                                               \
    CONVOPS_DECLARE_TABLES(NAME, .isa = kIsa, .int8 = kInt8Kernels, .fixed16 = kFixed16Kernels, \
                           .fast = BASE::kFastKernels)
