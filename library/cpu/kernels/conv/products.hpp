// The ways to multiply a broadcast value of A by a vector of B, one for each set of types.
#pragma once

#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

// A register tile of mr rows by some vectors of columns.
struct GemmTile {
    int mr;
    int vectors;

    // With one row of B, and one broadcast value of A.
    constexpr bool fits_registers() const { return mr * vectors + vectors + 1 <= kRegisters; }
};

// The bits stay as they are, which arithmetic would not promise of a pair that looks like a NaN.
CONVOPS_INLINE Vec broadcast_word(const void* from) {
    return as<Vec>(Bits{} + load<uint32_t>(from));
}

// B is widened as it is loaded, so 16-bit weights take half the memory and half its bandwidth.
template <DType kWeights>
struct FloatsBy {
    using A = float;
    using B = typename Codec<kWeights>::Element;
    static constexpr KernelTypes kTypes{.a = DType::kF32, .b = kWeights};
    static constexpr int kKr = 1;

    CONVOPS_INLINE static Vec load_b(const B* b) { return Codec<kWeights>::read(b, kLanes); }
    CONVOPS_INLINE static void accumulate(Vec& sum, Vec a, Vec b) { add_product(sum, a, b); }
};

using Floats = FloatsBy<DType::kF32>;

#ifdef CONVOPS_ISA_BF16
// Each lane holds a pair, so B is packed as [k / 2][nr][2].
struct Pairs {
    using A = uint16_t;
    using B = uint16_t;
    static constexpr KernelTypes kTypes{.a = DType::kBF16, .b = DType::kBF16};
    static constexpr int kKr = 2;

    CONVOPS_INLINE static Vec load_b(const B* b) { return load(b); }
    CONVOPS_INLINE static void accumulate(Vec& sum, Vec a, Vec b) { add_pair_products(sum, a, b); }
};
#endif

}  // namespace convops::cpu::CONVOPS_ISA
