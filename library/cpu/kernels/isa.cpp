// The primitives of one instruction set. This file is compiled once for each.
#include "cpu/kernels/conv/products.hpp"
#include "cpu/kernels/conv/spilled_store.hpp"
#include "cpu/kernels/data/convert.hpp"
#include "cpu/kernels/data/epilogue.hpp"
#include "cpu/kernels/data/reduce.hpp"

#ifndef CONVOPS_ISA_F64
#include "cpu/kernels/data/encode.hpp"
#include "cpu/kernels/data/pairs.hpp"
#endif
#ifdef CONVOPS_ISA_AMX
#include "cpu/kernels/amx/instructions.hpp"
#endif
#ifdef CONVOPS_ISA_ARM_MATRICES
#include "cpu/kernels/arm/matrices.hpp"
#endif

#define CONVOPS_QUOTE_TOKEN(token) #token
#define CONVOPS_QUOTE(macro) CONVOPS_QUOTE_TOKEN(macro)

namespace convops::cpu::CONVOPS_ISA {

extern const GraphKernels kGraphKernels;

namespace {

template <class Dots>
#ifdef CONVOPS_ISA_ARM_MATRICES
using Fastest = Matrices<Dots>;
#else
using Fastest = Dots;
#endif

template <class Products>
double spin(int64_t rounds) {
    // Enough independent chains for four pipelines of latency four, or all that fit in registers.
    constexpr int kChains = kRegisters == 32 ? 24 : 12;
    volatile Real unknown = 0.5F;
    const Vec factor = splat(unknown);
    Vec chains[kChains];
    CONVOPS_UNROLL
    for (Vec& chain : chains) chain = splat(unknown);
    for (int64_t i = 0; i < rounds; ++i) {
        CONVOPS_UNROLL
        for (Vec& chain : chains) Products::accumulate(chain, factor, factor);
    }
    Vec total{};
    CONVOPS_UNROLL
    for (const Vec& chain : chains) total += chain;
    for (int i = 0; i < kLanes; ++i) unknown = total[i];
    return 2.0 * Products::kKr * kLanes * kChains * static_cast<double>(rounds);
}

}  // namespace

void store_spilled_tile(const Vec* sums, int pitch, const TileStore& store,
                        const TilePlace& place) {
    static constexpr RealEpilogue kNothing;
    with_float_dtype(store.dtype, [&]<DType kDtype>() {
        with_activation(store.epilogue ? epilogue_of(store) : kNothing, [&](auto activate) {
            store_rolled<kDtype>(sums, pitch, store, place, activate);
        });
    });
}

void activate_vectors(Vec* values, int count, const RealEpilogue& epilogue) {
    with_activation(epilogue, [&](auto activate) {
        _Pragma("GCC unroll 2") for (Vec& value : std::span(values, count)) value = activate(value);
    });
}

constinit const Isa kIsa = {
#ifdef CONVOPS_ISA_F64
    .name = CONVOPS_QUOTE(CONVOPS_ISA_BASE),
#else
    .name = CONVOPS_QUOTE(CONVOPS_ISA),
#endif
    .base = CONVOPS_QUOTE(CONVOPS_ISA_BASE),
    .needs = CONVOPS_ISA_NEEDS,
    .native_dtype = kNativeDtype,
    .lanes = kLanes,
    .registers = kRegisters,
    .masks_tails = kMasksTails,
    .words_per_load = kMultipliesByLane ? kLanes : 1,
    .load = load_block,
    .store = store_block,
    .load_panels = load_panels,
#ifndef CONVOPS_ISA_F64
    .encode_rows = encode_rows,
    .encode_columns = encode_columns,
    .initial_sums = initial_sums,
#endif
    .apply_epilogue = apply_epilogue,
    .reduce_columns = reduce_columns,
    .reduce_rows = reduce_rows,
    .graph = kNativeDtype == DType::kF32 ? &kGraphKernels : nullptr,
#ifdef CONVOPS_ISA_BF16
    .spin = spin<Fastest<Pairs>>,
    .load_pairs = load_pairs,
    .pair_up = pair_up,
#elif defined(CONVOPS_ISA_F64)
    .spin = spin<Floats>,
#else
    .spin = spin<Floats>,
    .spin_on_codes = spin<Fastest<Codes>>,
#endif
#ifdef CONVOPS_ISA_AMX
    .request_state = request_tile_state,
#endif
};

}  // namespace convops::cpu::CONVOPS_ISA
