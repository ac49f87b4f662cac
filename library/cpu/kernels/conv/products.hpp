// The ways to multiply a broadcast word of A by vectors of B, one for each set of types. Whatever
// those are, a Vec holds the bits of the words and of the sums.
#pragma once

#include "cpu/kernels/simd/codec.hpp"

#ifndef CONVOPS_ISA_F64
#include "cpu/kernels/int8/words.hpp"
#endif
#ifdef CONVOPS_MULTIPLIES_BY_LANE
#include "cpu/kernels/arm/by_lane.hpp"
#endif

namespace convops::cpu::CONVOPS_ISA {

#ifndef CONVOPS_MULTIPLIES_BY_LANE
// Only code that `if constexpr` discards names these.
template <int kBytes>
Vec load_first_bytes(const void* from);
template <class Products, int kLane>
void accumulate_lane(Vec& sum, Vec words, Vec b);
#endif

// A register tile of mr rows by some vectors of columns.
struct GemmTile {
    int mr;
    int vectors;
    int spare_vectors = 0;  // at the end of each row of a panel, which the tile leaves out

    // With one row of B, and one broadcast value of A.
    constexpr bool fits_registers() const { return mr * vectors + vectors + 1 <= kRegisters; }
};

// The bits stay as they are, which arithmetic would not promise of a word that looks like a NaN.
CONVOPS_INLINE Vec broadcast_word(const void* from) {
    return as<Vec>(Bits{} + load<LaneBits>(from));
}

// B is widened as it is loaded, so 16-bit weights take half the memory and half its bandwidth.
template <DType kWeights>
struct FloatsBy {
    using A = Real;
    using B = typename Codec<kWeights>::Element;
    static constexpr KernelTypes kTypes{kRealDtype, kWeights, kRealDtype};
    static constexpr int kKr = 1;

    CONVOPS_INLINE static Vec load_b(const B* b) { return Codec<kWeights>::read(b, kLanes); }
    CONVOPS_INLINE static void accumulate(Vec& sum, Vec a, Vec b) { add_product(sum, a, b); }
};

using Floats = FloatsBy<kRealDtype>;

#ifdef CONVOPS_ISA_BF16
struct Pairs {
    using A = uint16_t;
    using B = uint16_t;
    static constexpr KernelTypes kTypes{DType::kBF16, DType::kBF16, DType::kF32,
                                        Multiplier::kBf16Dots};
    static constexpr int kKr = 2;

    CONVOPS_INLINE static Vec load_b(const B* b) { return load(b); }
    CONVOPS_INLINE static void accumulate(Vec& sum, Vec a, Vec b) { add_pair_products(sum, a, b); }
};
#endif

#ifndef CONVOPS_ISA_F64
template <class Integer, DType kA, DType kB>
struct Integers {
    using A = Integer;
    using B = Integer;
    static constexpr KernelTypes kTypes{
        kA, kB, DType::kS32, kHasDots ? Multiplier::kIntegerDots : Multiplier::kShortProducts};
    static constexpr int kKr = kWordBytes / sizeof(Integer);

    CONVOPS_INLINE static Vec load_b(const B* b) { return as<Vec>(load_weights(b)); }
    CONVOPS_INLINE static void accumulate(Vec& sum, Vec a, Vec b) { sum = add_dot<kKr>(sum, a, b); }
};

using Codes = std::conditional_t<kHasDots, Integers<int8_t, kDotSourceDtype, DType::kS8>,
                                 Integers<int16_t, DType::kS16, DType::kS16>>;
#endif

// Adds `a` times each vector of `b` to a row of a tile.
template <class Products, int kVectors>
CONVOPS_INLINE void accumulate_row(Vec (&sums)[kVectors], Vec a, const Vec (&b)[kVectors]) {
    CONVOPS_UNROLL
    for (int v = 0; v < kVectors; ++v) Products::accumulate(sums[v], a, b[v]);
}

}  // namespace convops::cpu::CONVOPS_ISA
