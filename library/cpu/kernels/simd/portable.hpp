// The operations of highway.hpp and of the instruction sets' own files, as plain loops, for any
// lane count on any processor.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

inline constexpr bool kMasksFloats = false;

CONVOPS_INLINE Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }

CONVOPS_INLINE Vec sqrt(Vec x) {
    for (int i = 0; i < kLanes; ++i) {
        x[i] = kLaneBytes == 4 ? __builtin_sqrtf(x[i]) : __builtin_sqrt(x[i]);
    }
    return x;
}

CONVOPS_INLINE bool all_lanes(Ints mask) {
    int32_t all = -1;
    for (int i = 0; i < kLanes; ++i) all &= mask[i];
    return all != 0;
}

CONVOPS_INLINE void add_product(Vec& sum, Vec a, Vec b) { sum += a * b; }

CONVOPS_INLINE void add_broadcast_product(Vec& sum, const Real* a, Vec b) { sum += *a * b; }

CONVOPS_INLINE Vec broadcast_sum(const Real* a, Vec b) { return *a + b; }

CONVOPS_INLINE Vec unless_either_is_nan(Vec value, Vec a, Vec b) {
    return as<Vec>(as<Ints>(value) | is_nan(a) | is_nan(b));
}

inline Vec load_n(const Real* from, int64_t count) {
    return count == kLanes ? load(from) : load_lanes<Vec>(from, count);
}

[[gnu::noinline]] inline void store_n(Vec value, Real* to, int64_t count) {
    store_lanes(value, to, count);
}

inline Vec permute(Vec value, Ints indices) {
    Vec result{};
    for (int i = 0; i < kLanes; ++i) result[i] = value[indices[i]];
    return result;
}

inline Vec alternate_lanes(Vec low, Vec high, int first) {
    Vec result{};
    for (int i = 0; i < kLanes / 2; ++i) {
        result[i] = low[2 * i + first];
        result[kLanes / 2 + i] = high[2 * i + first];
    }
    return result;
}

inline Vec even_lanes(Vec low, Vec high) { return alternate_lanes(low, high, 0); }

inline Vec odd_lanes(Vec low, Vec high) { return alternate_lanes(low, high, 1); }

#ifndef CONVOPS_ISA_F64
CONVOPS_INLINE void add_pair_products(Vec& sum, Vec a, Vec b) {
    sum += as<Vec>(as<Bits>(a) & 0xffff0000) * as<Vec>(as<Bits>(b) & 0xffff0000);
    sum += as<Vec>(as<Bits>(a) << 16) * as<Vec>(as<Bits>(b) << 16);
}

CONVOPS_INLINE void add_broadcast_product(Vec& sum, const uint16_t* pair, Vec b) {
    add_pair_products(sum, as<Vec>(Bits{} + load<uint32_t>(pair)), b);
}

inline Shorts load_n(const uint16_t* from, int64_t count) {
    return load_lanes<Shorts>(from, count);
}

inline void store_n(Shorts value, uint16_t* to, int64_t count) { store_lanes(value, to, count); }

inline Vec from_half(Shorts bits) {
    Vec result{};
    for (int i = 0; i < kLanes; ++i) result[i] = to_float(Half{bits[i]});
    return result;
}

inline Shorts to_half(Vec value) {
    Shorts result{};
    for (int i = 0; i < kLanes; ++i) result[i] = from_float<Half>(value[i]).bits;
    return result;
}

CONVOPS_INLINE Bits widen(Shorts value) { return __builtin_convertvector(value, Bits); }

CONVOPS_INLINE Shorts narrow(Bits value) { return __builtin_convertvector(value, Shorts); }

CONVOPS_INLINE Bits high_halves(Bits low, Bits high) {
    const Shorts halves[] = {narrow(low >> 16), narrow(high >> 16)};
    return load<Bits>(halves);
}
#endif

}  // namespace convops::cpu::CONVOPS_ISA
