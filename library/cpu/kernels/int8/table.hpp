// Makes the table of an instruction set's int8 kernels, given its tiles.
#pragma once

#include "cpu/kernels/int8/conv.hpp"
#include "cpu/kernels/int8/convert.hpp"
#include "cpu/kernels/int8/pool.hpp"

#define CONVOPS_QUOTE_TOKEN(token) #token
#define CONVOPS_QUOTE(macro) CONVOPS_QUOTE_TOKEN(macro)

namespace convops::cpu::CONVOPS_ISA {

inline double spin_on_codes(int64_t rounds) {
    constexpr int kChains = kRegisters == 32 ? 24 : 12;
    volatile int32_t unknown = 1;
    Ints chains[kChains];
    CONVOPS_UNROLL
    for (Ints& chain : chains) chain = splat_word(unknown);
    for (int64_t i = 0; i < rounds; ++i) {
        const Ints factor = splat_word(unknown);
        CONVOPS_UNROLL
        for (Ints& chain : chains) chain = add_dot(chain, factor, factor);
    }
    CONVOPS_UNROLL
    for (const Ints& chain : chains) unknown = chain[0];
    return 2.0 * kWordCodes * kLanes * kChains * static_cast<double>(rounds);
}

inline constexpr Isa kInt8Isa = {.name = CONVOPS_QUOTE(CONVOPS_ISA),
                                 .base = CONVOPS_QUOTE(CONVOPS_ISA_BASE),
                                 .needs = CONVOPS_ISA_NEEDS,
                                 .lanes = kLanes,
                                 .spin = spin_on_codes};

template <template <Int8Tile> class Tile, Int8Tile... kTiles>
inline constexpr Kernel<Int8ConvArgs> tiles[] = {
    {&kInt8Isa, Tile<kTiles>::kTypes, Tile<kTiles>::kShape, &Tile<kTiles>::run}...};

constexpr Int8Kernels int8_kernels(Kernels<Int8ConvArgs> dense, Kernels<Int8ConvArgs> narrow,
                                   Kernels<Int8ConvArgs> depthwise) {
    return {.isa = &kInt8Isa,
            .kr = kWordCodes,
            .takes_signed = kTakesSigned,
            .cost = kDotCost,
            .dense = dense,
            .narrow = narrow,
            .depthwise = depthwise,
            .initial_sums = initial_sums,
            .convert = convert_codes,
            .interleave = interleave_codes,
            .fill = fill_words,
            .max_pool = max_pool_codes,
            .average_pool = average_pool_codes};
}

}  // namespace convops::cpu::CONVOPS_ISA
