// The primitives of one instruction set. This file is compiled once for each.
#include "cpu/kernels/data/convert.hpp"
#include "cpu/kernels/data/epilogue.hpp"
#include "cpu/kernels/data/pairs.hpp"
#include "cpu/kernels/data/reduce.hpp"

#define CONVOPS_QUOTE_TOKEN(token) #token
#define CONVOPS_QUOTE(macro) CONVOPS_QUOTE_TOKEN(macro)

namespace convops::cpu::CONVOPS_ISA {

extern const GraphKernels kGraphKernels;

namespace {

template <class Lanes>
double spin(int64_t rounds) {
    // Enough independent chains for four pipelines of latency four, or all that fit in registers.
    constexpr int kChains = CONVOPS_ISA_REGISTERS == 32 ? 24 : 12;
    volatile float opaque = 0.5F;
    const Vec factor = splat(opaque);
    Vec chains[kChains];
    CONVOPS_UNROLL
    for (Vec& chain : chains) chain = splat(opaque);
    for (int64_t i = 0; i < rounds; ++i) {
        CONVOPS_UNROLL
        for (Vec& chain : chains) Lanes::accumulate(chain, factor, factor);
    }
    Vec total{};
    CONVOPS_UNROLL
    for (const Vec& chain : chains) total += chain;
    for (int i = 0; i < kLanes; ++i) opaque = total[i];
    return 2.0 * Lanes::kProducts * kLanes * kChains * static_cast<double>(rounds);
}

constexpr Isa kPrimitives = {
    .name = CONVOPS_QUOTE(CONVOPS_ISA),
    .needs = CONVOPS_ISA_NEEDS,
    .lanes = kLanes,
    .load = load_block,
    .store = store_block,
    .load_panels = load_panels,
    .apply_epilogue = apply_epilogue,
    .reduce_columns = reduce_columns,
    .reduce_rows = reduce_rows,
    .graph = &kGraphKernels,
    .spin = spin<Floats>,
};

}  // namespace

#ifdef CONVOPS_ISA_PAIRS
constinit const Isa kPairIsa = [] {
    Isa isa = kPrimitives;
    isa.name = CONVOPS_QUOTE(CONVOPS_ISA) "bf16";
    isa.needs |= kAvx512Bf16;
    isa.load = load_block_or_pairs;
    isa.spin = spin<Pairs>;
    return isa;
}();

constinit const Isa kIsa = [] {
    Isa isa = kPrimitives;
    isa.with_pairs = &kPairIsa;
    return isa;
}();
#else
constinit const Isa kIsa = kPrimitives;
#endif

}  // namespace convops::cpu::CONVOPS_ISA
