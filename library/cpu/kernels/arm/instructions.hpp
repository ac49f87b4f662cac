// NEON's forms of the operations in x86/instructions.hpp.
#pragma once

#include "cpu/kernels/simd/highway.hpp"

namespace convops::cpu::CONVOPS_ISA {

CONVOPS_INLINE void add_product(Vec& sum, Vec a, Vec b) { sum = fma(a, b, sum); }

CONVOPS_INLINE void add_broadcast_product(Vec& sum, const Real* a, Vec b) {
    add_product(sum, splat(*a), b);
}

CONVOPS_INLINE Vec broadcast_sum(const Real* a, Vec b) { return *a + b; }

CONVOPS_INLINE Vec unless_either_is_nan(Vec value, Vec a, Vec b) {
    return as<Vec>(as<Ints>(value) | is_nan(a) | is_nan(b));
}

#define CONVOPS_HAS_WIDENING_SHIFTS
CONVOPS_INLINE Vec widen_bfloat16(Shorts bits) {
    Vec values;
    asm("shll %0.4s, %1.4h, #16" : "=w"(values) : "w"(bits));
    return values;
}

#ifdef CONVOPS_ISA_BF16
// It flushes subnormals to zero, and rounds its sums to odd.
CONVOPS_INLINE void add_pair_products(Vec& sum, Vec a, Vec b) {
    asm("bfdot %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b));
}

CONVOPS_INLINE void add_broadcast_product(Vec& sum, const uint16_t* pair, Vec b) {
    add_pair_products(sum, as<Vec>(Bits{} + load<uint32_t>(pair)), b);
}

CONVOPS_INLINE Shorts round_to_bfloat16(Vec value) {
    Shorts rounded;
    asm("bfcvtn %0.4h, %1.4s" : "=w"(rounded) : "w"(value));
    return rounded;
}
#endif

}  // namespace convops::cpu::CONVOPS_ISA
