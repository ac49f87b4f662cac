// What x86 does in one instruction that neither the compiler nor Highway 1.0 finds.
#pragma once

#include "cpu/kernels/simd/highway.hpp"

namespace convops::cpu::CONVOPS_ISA {

// An instruction's suffix for vectors of reals, and that of an operand which is broadcast to them.
#ifdef CONVOPS_ISA_F64
#define CONVOPS_PACKED "pd"
#define CONVOPS_TO_ALL "%{1to8%}"
#else
#define CONVOPS_PACKED "ps"
#define CONVOPS_TO_ALL "%{1to16%}"
#endif

// sum += a * b, in the register that it is in. Left to itself, GCC moves the accumulators of an
// unrolled loop about, and spills them.
CONVOPS_INLINE void add_product(Vec& sum, Vec a, Vec b) {
    asm volatile("vfmadd231" CONVOPS_PACKED " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
}

// The same for a value that is broadcast from memory and used only here.
CONVOPS_INLINE void add_broadcast_product(Vec& sum, const Real* a, Vec b) {
#ifdef __AVX512F__
    asm volatile("vfmadd231" CONVOPS_PACKED " %2" CONVOPS_TO_ALL ", %1, %0"
                 : "+v"(sum)
                 : "v"(b), "m"(*a));
#else
    add_product(sum, splat(*a), b);
#endif
}

// *a + b, with the broadcast embedded likewise.
CONVOPS_INLINE Vec broadcast_sum(const Real* a, Vec b) {
#ifdef __AVX512F__
    Vec sum;
    asm volatile("vadd" CONVOPS_PACKED " %2" CONVOPS_TO_ALL ", %1, %0"
                 : "=v"(sum)
                 : "v"(b), "m"(*a));
    return sum;
#else
    return *a + b;
#endif
}

#define CONVOPS_HAS_BOUNDS

// NaN passes. For a constant bound, GCC would compare and then blend.
CONVOPS_INLINE Vec at_least(Vec x, Vec low) {
    asm("vmax" CONVOPS_PACKED " %2, %1, %0" : "=v"(x) : "v"(low), "v"(x));
    return x;
}

CONVOPS_INLINE Vec at_most(Vec x, Vec high) {
    asm("vmin" CONVOPS_PACKED " %2, %1, %0" : "=v"(x) : "v"(high), "v"(x));
    return x;
}

// `value`, or NaN where a or b is.
CONVOPS_INLINE Vec unless_either_is_nan(Vec value, Vec a, Vec b) {
#ifdef CONVOPS_ISA_F64
    return as<Vec>(as<Ints>(value) | is_nan(a) | is_nan(b));
#elif defined(__AVX512F__)
    return _mm512_mask_mov_ps(as<Vec>(~Ints{}), _mm512_cmp_ps_mask(a, b, _CMP_ORD_Q), value);
#else
    return _mm256_or_ps(value, _mm256_cmp_ps(a, b, _CMP_UNORD_Q));
#endif
}

#if defined(__AVX512F__) && !defined(CONVOPS_ISA_F64)
#define CONVOPS_HAS_SCALEF

// x minus its nearest integer; zero for an infinity.
CONVOPS_INLINE Vec signed_fraction(Vec x) {
    return _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

// x * 2^n, for any whole n.
CONVOPS_INLINE Vec scale_by_power_of_two(Vec x, Vec n) {
    return _mm512_maskz_scalef_ps(0xffff, x, n);
}
#endif

#ifdef CONVOPS_ISA_BF16
// Both flush subnormals to zero.
CONVOPS_INLINE void add_pair_products(Vec& sum, Vec a, Vec b) {
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
}

CONVOPS_INLINE void add_broadcast_product(Vec& sum, const uint16_t* pair, Vec b) {
    using Pair = uint16_t[2];
    asm volatile("vdpbf16ps %2%{1to16%}, %1, %0"
                 : "+v"(sum)
                 : "v"(b), "m"(*reinterpret_cast<const Pair*>(pair)));
}

CONVOPS_INLINE Shorts round_to_bfloat16(Vec value) {
    Shorts rounded;
    asm("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(value));
    return rounded;
}

#define CONVOPS_HAS_BF16_SHUFFLES

// Writes the first `count` of the lanes of two vectors.
CONVOPS_INLINE void store_two_as_bfloat16(Vec low, Vec high, uint16_t* to, int64_t count) {
    __m512i rounded;
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(rounded) : "v"(low), "v"(high));
    _mm512_mask_storeu_epi16(to, _bzhi_u32(~0U, count), rounded);
}

// One shuffle moves each value to the high half of its lane.
CONVOPS_INLINE Vec widen_bfloat16(Shorts bits) {
    constexpr __mmask32 kHighHalves = 0xaaaaaaaa;
    return as<Vec>(_mm512_maskz_permutexvar_epi16(kHighHalves, as<__m512i>(lane_numbers() << 16),
                                                  _mm512_castsi256_si512(as<__m256i>(bits))));
}
#endif

}  // namespace convops::cpu::CONVOPS_ISA
