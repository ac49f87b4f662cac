// The functions of a row program on vectors, each within a few ulp over all of f32. A lane's result
// never depends on its neighbours.
#pragma once

#include "core/steps/functions.hpp"
#include "cpu/kernels/data/activations.hpp"

namespace convops::cpu::CONVOPS_ISA::math {

// A register of doubles holds half of a vector's lanes.
inline constexpr int kDoubleLanes = kLanes / 2;
using Doubles = double __attribute__((vector_size(8 * kDoubleLanes)));
using HalfVec = float __attribute__((vector_size(4 * kDoubleLanes)));

inline constexpr uint32_t kFloatSign = 0x80000000;
inline constexpr int kFractionBits = 23;
inline constexpr int kExponentBias = 127;
inline constexpr float kSmallestNormal = 0x1p-126F;
inline constexpr float kRounder =
    0x1.8p23F;  // adding it leaves the nearest integer in the low bits
inline constexpr float kLn2High = 0.693359375F;  // so short that its multiples are exact
inline constexpr float kLn2Low = -2.12194440e-4F;

template <int kFirst, int... kLane>
CONVOPS_INLINE Doubles widen_lanes(Vec x, std::integer_sequence<int, kLane...>) {
    using Wide = double __attribute__((vector_size(8 * kLanes)));
    const auto wide = __builtin_convertvector(x, Wide);
    return __builtin_shufflevector(wide, wide, (kFirst + kLane)...);
}

template <int kHalf>
CONVOPS_INLINE Doubles to_doubles(Vec x) {
    return widen_lanes<kHalf * kDoubleLanes>(x, std::make_integer_sequence<int, kDoubleLanes>{});
}

template <int... kLane>
CONVOPS_INLINE Vec join_halves(HalfVec low, HalfVec high, std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(low, high, kLane...);
}

CONVOPS_INLINE Vec to_vec(Doubles low, Doubles high) {
    return join_halves(__builtin_convertvector(low, HalfVec),
                       __builtin_convertvector(high, HalfVec),
                       std::make_integer_sequence<int, kLanes>{});
}

CONVOPS_INLINE Vec abs(Vec x) { return as<Vec>(as<Bits>(x) & ~kFloatSign); }

CONVOPS_INLINE Vec with_sign_of(Vec magnitude, Vec x) {
    return as<Vec>(as<Bits>(magnitude) | (as<Bits>(x) & kFloatSign));
}

// From 2^23 on, a float is a whole number.
CONVOPS_INLINE Vec round(Vec x) {
    const Vec size = abs(x);
    return with_sign_of(size < 0x1p23F ? size + 0x1p23F - 0x1p23F : size, x);
}

CONVOPS_INLINE Vec floor(Vec x) {
    const Vec nearest = round(x);
    return nearest > x ? nearest - 1.0F : nearest;
}

CONVOPS_INLINE Vec truncate(Vec x) { return with_sign_of(floor(abs(x)), x); }

// 2^n * e^r for x = n ln 2 + r. It is computed as 2^(n - 1) * 2 e^r, so that n may be 128. Results
// below 2^-125 may be flushed to zero, which spares softmax the slow arithmetic of subnormals.
CONVOPS_INLINE Vec exp(Vec x) {
    constexpr float kBiasedRounder = kRounder + (kExponentBias - 1);
    const Vec bounded = clamp(x, -87.5F, 89);
    const Vec shifted = fma(bounded, splat(kLog2E), splat(kBiasedRounder));
    const Vec n = shifted - kBiasedRounder;
    const Vec r = fma(n, splat(-kLn2Low), fma(n, splat(-kLn2High), bounded));
    const Vec twice = polynomial(r, {2 * 8.29031465e-3F, 2 * 4.18979303e-2F, 2 * 0.166676362F,
                                     2 * 0.499991496F, 2 * 0.999999708F, 2.0F});
    return twice * as<Vec>(as<Bits>(shifted) << kFractionBits);
}

// x = mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
struct Factored {
    Vec mantissa;
    Vec exponent;
};

CONVOPS_INLINE Factored factor(Vec positive) {
    constexpr auto kRootOfHalf = __builtin_bit_cast(uint32_t, 0.70710678F);
    const Ints is_subnormal = positive < kSmallestNormal;
    const auto bits = as<Bits>(is_subnormal ? positive * 0x1p23F : positive);
    const Ints exponent = as<Ints>(bits - kRootOfHalf) >> kFractionBits;
    return {as<Vec>(bits - (as<Bits>(exponent) << kFractionBits)),
            __builtin_convertvector(exponent - (is_subnormal & kFractionBits), Vec)};
}

// log(m) = 2 atanh(s) for s = (m - 1) / (m + 1), and 2 s = f - s f for f = m - 1.
CONVOPS_INLINE Vec log(Vec x) {
    const auto [mantissa, exponent] = factor(x);
    const Vec f = mantissa - 1.0F;
    const Vec s = f / (mantissa + 1.0F);
    const Vec rest = s * s * polynomial(s * s, {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3});
    const Vec result = fma(exponent, splat(kLn2High), f + fma(s, rest - f, exponent * kLn2Low));
    const Vec outside = x == 0.0F ? splat(-INFINITY) : splat(NAN);
    return x > 0.0F ? (x < INFINITY ? result : x) : outside;
}

// Takes the lanes that are not `done` from the C library.
[[gnu::noinline, gnu::cold]] inline Vec finish_by_lanes(Function function, Vec result, Ints done,
                                                        Vec a, Vec b) {
    for (int i = 0; i < kLanes; ++i) {
        if (done[i] != 0) continue;
        if (function == Function::kPower) {
            result[i] = __builtin_powf(a[i], b[i]);
        } else {
            result[i] = function == Function::kSin ? __builtin_sinf(a[i]) : __builtin_cosf(a[i]);
        }
    }
    return result;
}

// sin(x) = (-1)^n sin(x - n pi) and cos(x) = (-1)^n sin(x - (n - 1/2) pi). Pi is taken in four
// pieces, whose products with n are exact up to kMostReduced.
template <Function kFunction>
CONVOPS_INLINE Vec sine(Vec x) {
    constexpr float kMostReduced = 39'000;
    constexpr float kInversePi = 0.318309886F;
    constexpr bool kIsCosine = kFunction == Function::kCos;
    const Vec shifted = kIsCosine ? fma(x, splat(kInversePi), splat(0.5F)) + kRounder
                                  : fma(x, splat(kInversePi), splat(kRounder));
    const Vec turns = kIsCosine ? shifted - kRounder - 0.5F : shifted - kRounder;
    Vec r = x;
    CONVOPS_UNROLL
    for (const float piece : {0x1.92p1F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4612p-33F}) {
        r = fma(turns, splat(-piece), r);
    }
    r = as<Vec>(as<Bits>(r) ^ as<Bits>(shifted) << 31);
    const Vec square = r * r;
    const Vec series =
        polynomial(square, {2.60831598e-6F, -1.98106907e-4F, 8.33307859e-3F, -0.166666597F});
    const Vec result = fma(series * square, r, r);
    const Ints done = abs(x) < kMostReduced;
    return all_lanes(done) ? result : finish_by_lanes(kFunction, result, done, x, x);
}

// b log2(mantissa * 2^exponent)
CONVOPS_INLINE Doubles scaled_log2(Doubles b, Doubles mantissa, Doubles exponent) {
    constexpr double kTwiceLog2E = 2.8853900817779268;
    const Doubles s = (mantissa - 1.0) / (mantissa + 1.0);
    const Doubles square = s * s;
    const Doubles fourth = square * square;
    const Doubles series = (square * (1.0 / 3) + 1.0) + fourth * (square * (1.0 / 7) + 1.0 / 5) +
                           fourth * fourth * (square * (1.0 / 11) + 1.0 / 9);
    return b * (series * (s * kTwiceLog2E) + exponent);
}

// 2^(b log2 |a|), whose exponent needs the precision of a double.
CONVOPS_INLINE Vec pow(Vec a, Vec b) {
    constexpr float kBeyondRange = 200;  // an exponent that gives 0 or infinity
    const auto [mantissa, exponent] = factor(abs(a));
    const Doubles low =
        scaled_log2(to_doubles<0>(b), to_doubles<0>(mantissa), to_doubles<0>(exponent));
    const Doubles high =
        scaled_log2(to_doubles<1>(b), to_doubles<1>(mantissa), to_doubles<1>(exponent));
    const Vec whole = clamp(to_vec(low, high), -kBeyondRange, kBeyondRange) + kRounder - kRounder;
    const Vec fraction =
        clamp(to_vec(low - to_doubles<0>(whole), high - to_doubles<1>(whole)), -1, 1);
    // The scaling takes two steps, as 2^whole may be no float.
    const Ints n = as<Ints>(as<Bits>(whole + kRounder) - as<Bits>(splat(kRounder)));
    const auto two_to = [](Ints k) {
        return as<Vec>((as<Bits>(k) + kExponentBias) << kFractionBits);
    };
    Vec size = exp2_near_zero(fraction) * two_to(n >> 1) * two_to(n - (n >> 1));
    const Vec of_zero = b > 0.0F ? Vec{} : (b < 0.0F ? splat(INFINITY) : splat(1));
    size = a == 0.0F ? of_zero : size;

    const Vec half = b * 0.5F;
    const Vec of_whole_power = round(half) != half ? with_sign_of(size, a) : size;
    const Vec result = round(b) == b ? of_whole_power : (a < 0.0F ? splat(NAN) : size);
    const Ints done = abs(a) + abs(b) < INFINITY;
    if (all_lanes(done)) return result;
    // The additions make a NaN quiet, as the C library has pow(NaN, 0) = 1 only for those.
    return finish_by_lanes(Function::kPower, result, done, a + 0.0F, b + 0.0F);
}

// Near zero the closed forms of these two cancel, and their Taylor series take over.
CONVOPS_INLINE Vec tanh(Vec x) {
    const Vec series = polynomial(x * x, {62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F});
    return x * x < 0.09F ? x * series : 1.0F - 2.0F / (exp2(x * (2 * kLog2E)) + 1.0F);
}

CONVOPS_INLINE Vec erf(Vec x) {
    constexpr float kSlope = 1.12837917F;  // 2 / sqrt(pi)
    const Vec series =
        polynomial(x * x, {-1.0F / 1320, 1.0F / 216, -1.0F / 42, 0.1F, -1.0F / 3, 1.0F});
    return x * x < 0.25F ? kSlope * (x * series) : 2.0F * normal_cdf(x * 1.41421356F) - 1.0F;
}

CONVOPS_INLINE Vec min_with_nan(Vec first, Vec second) {
    return unless_either_is_nan(second < first ? second : first, second, second);
}

}  // namespace convops::cpu::CONVOPS_ISA::math
