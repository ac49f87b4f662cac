// The floats that are narrower than f32, and scalar conversions that round to nearest even.
#pragma once

#include <bit>

#include "core/base/integers.hpp"

namespace convops::core {

struct Half {
    uint16_t bits;
};

struct BFloat16 {
    uint16_t bits;
};

constexpr float to_float(float x) { return x; }

constexpr float to_float(BFloat16 x) { return std::bit_cast<float>(uint32_t{x.bits} << 16); }

constexpr float to_float(Half x) {
    const uint32_t sign = (x.bits & 0x8000U) << 16;
    const uint32_t magnitude = x.bits & 0x7fffU;
    uint32_t bits = (magnitude << 13) + (112U << 23);
    if (magnitude >= 0x7c00) bits |= 0x7f800000;
    if (magnitude < 0x400) bits = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>(sign | bits);
}

template <class T>
constexpr T from_float(float x);

template <>
constexpr float from_float<float>(float x) {
    return x;
}

template <>
constexpr BFloat16 from_float<BFloat16>(float x) {
    const auto bits = std::bit_cast<uint32_t>(x);
    if ((bits & 0x7fffffff) > 0x7f800000) return {static_cast<uint16_t>((bits >> 16) | 0x40)};
    return {static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16)};
}

template <>
constexpr Half from_float<Half>(float x) {
    const uint32_t sign = (std::bit_cast<uint32_t>(x) >> 16) & 0x8000;
    const uint32_t magnitude = std::bit_cast<uint32_t>(x) & 0x7fffffff;
    uint32_t bits = 0;
    if (magnitude > 0x7f800000) {
        bits = 0x7e00;
    } else if (magnitude >= 0x47800000) {
        bits = 0x7c00;
    } else if (magnitude < 0x38800000) {
        // Next to one half, the spacing of f32 is that of subnormal f16, so the addition rounds.
        bits = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
    } else {
        bits = (magnitude - (112U << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    }
    return {static_cast<uint16_t>(sign | bits)};
}

// OCP's 8-bit floats. Magnitudes above kLargestBits are NaN, but for the infinity of E5M2.
struct F8E4M3 {
    static constexpr int kFractionBits = 3;
    static constexpr uint32_t kLargestBits = 0x7e;  // 448
    uint8_t bits;
};

struct F8E5M2 {
    static constexpr int kFractionBits = 2;
    static constexpr uint32_t kLargestBits = 0x7b;  // 57,344
    uint8_t bits;
};

// The bits of an f16 whose value, times kHalfBitsScale, is that of an 8-bit float. `Bits` is
// uint16_t, or a vector of them.
template <class F8, class Bits>
[[gnu::always_inline]] constexpr Bits to_half_bits(Bits byte) {
    if constexpr (F8::kFractionBits == 2) return byte << 8;
    const Bits magnitude = byte & 0x7f;
    const Bits nan = (magnitude + 1) & 0x80;  // only the largest magnitude carries
    return (byte & 0x80) << 8 | nan << 7 | magnitude << 7;
}

// 2 to the power of f16's exponent bias less the format's.
template <class F8>
inline constexpr float kHalfBitsScale = F8::kFractionBits == 2 ? 1 : 256;

// The nearest finite 8-bit float, or NaN, in the low byte. `Real` is float or a vector of them, and
// `Bits` has an int32_t for each.
template <class F8, class Bits, class Real>
[[gnu::always_inline]] constexpr Bits to_saturated_bits(Real x) {
    constexpr int kDropped = 23 - F8::kFractionBits;
    constexpr int32_t kBias = (1 << (6 - F8::kFractionBits)) - 1;
    constexpr int32_t kRebias = (127 - kBias) << 23;
    constexpr int32_t kLargest = (F8::kLargestBits << kDropped) + kRebias;
    // Next to this, the spacing of f32 is that of the subnormals, so an addition rounds.
    constexpr int32_t kRounder = kRebias + ((kDropped + 1) << 23);
    const auto bits = __builtin_bit_cast(Bits, x);
    const Bits magnitude = bits & 0x7fffffff;
    const Bits bounded = magnitude > kLargest ? Bits{} + kLargest : magnitude;
    const Bits normal =
        (bounded - kRebias + (1 << (kDropped - 1)) - 1 + ((bounded >> kDropped) & 1)) >> kDropped;
    const Real shifted = __builtin_bit_cast(Real, bounded) + __builtin_bit_cast(float, kRounder);
    const Bits subnormal = __builtin_bit_cast(Bits, shifted) - kRounder;
    const Bits finite = bounded < kRebias + (1 << 23) ? subnormal : normal;
    return (magnitude > 0x7f800000 ? Bits{} + 0x7f : finite) | ((bits >> 24) & 0x80);
}

constexpr float to_float(F8E4M3 x) {
    return to_float(Half{to_half_bits<F8E4M3, uint16_t>(x.bits)}) * kHalfBitsScale<F8E4M3>;
}

constexpr float to_float(F8E5M2 x) {
    return to_float(Half{to_half_bits<F8E5M2, uint16_t>(x.bits)});
}

template <>
constexpr F8E4M3 from_float<F8E4M3>(float x) {
    return {static_cast<uint8_t>(to_saturated_bits<F8E4M3, int32_t>(x))};
}

template <>
constexpr F8E5M2 from_float<F8E5M2>(float x) {
    return {static_cast<uint8_t>(to_saturated_bits<F8E5M2, int32_t>(x))};
}

}  // namespace convops::core
