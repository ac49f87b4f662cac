// Powers of an array. The exponents of the usual norms take products and a square root.
#pragma once

#include "cpu/kernels/args/powers.hpp"
#include "cpu/kernels/simd/codec.hpp"

#ifndef CONVOPS_ISA_F64
#include "cpu/kernels/steps/math.hpp"
#endif

namespace convops::cpu::CONVOPS_ISA {

inline Vec any_power(Vec x, Real exponent) {
#ifdef CONVOPS_ISA_F64
    for (int i = 0; i < kLanes; ++i) x[i] = __builtin_pow(x[i], exponent);
    return x;
#else
    return math::pow(x, splat(exponent));
#endif
}

template <bool kIsFactor, class Raise>
CONVOPS_INLINE void raise_vector(const PowerArgs& args, int64_t first, int64_t count, Raise raise) {
    using enum PowerForm;
    const Vec base = Codec<kRealDtype>::read(static_cast<const Real*>(args.bases) + first, count);
    constexpr auto kSign = __builtin_bit_cast(LaneBits, -Real{});
    Real* targets = static_cast<Real*>(args.targets) + first;
    const LaneBits dropped = args.form == kOfMagnitude || args.form == kSignedFactor ? kSign : 0;
    Vec result = raise(as<Vec>(as<Bits>(base) & ~dropped));
    if constexpr (kIsFactor) {
        if (args.form == kSignedFactor) {
            result = base > Real{} ? result : (base < Real{} ? -result : base);
        }
        result *= Codec<kRealDtype>::read(targets, count);
        if (args.form == kFactorUnlessZero) result = base == Real{} ? Vec{} : result;
    }
    Codec<kRealDtype>::write(result, targets, count);
}

template <bool kIsFactor, class Raise>
void raise_array(const PowerArgs& given, Raise raise) {
    const PowerArgs args = given;  // a copy, which the stores cannot alias
    int64_t i = 0;
    for (; i + kLanes <= args.count; i += kLanes) raise_vector<kIsFactor>(args, i, kLanes, raise);
    if (i < args.count) raise_vector<kIsFactor>(args, i, args.count - i, raise);
}

template <class Raise>
void raise_all(const PowerArgs& args, Raise raise) {
    const bool is_power = args.form == PowerForm::kPower || args.form == PowerForm::kOfMagnitude;
    if (is_power) return raise_array<false>(args, raise);
    raise_array<true>(args, raise);
}

inline void apply_powers(const PowerArgs& args) {
    constexpr Real kMostFactors = 8;
    const auto exponent = static_cast<Real>(args.exponent);
    if (exponent == 1) return raise_all(args, [](Vec x) CONVOPS_ALWAYS { return x; });
    if (exponent == 2) return raise_all(args, [](Vec x) CONVOPS_ALWAYS { return x * x; });
    if (exponent == 0.5F) return raise_all(args, [](Vec x) CONVOPS_ALWAYS { return sqrt(x); });
    if (exponent == -0.5F) {
        return raise_all(args, [](Vec x) CONVOPS_ALWAYS { return Real{1} / sqrt(x); });
    }
    const bool is_small = exponent >= 0 && exponent <= kMostFactors;
    const int factors = is_small ? static_cast<int>(exponent) : 0;
    const Real fraction = exponent - static_cast<Real>(factors);
    if (fraction != 0 && fraction != Real{0.5}) {
        return raise_all(args, [=](Vec x) { return any_power(x, exponent); });
    }
    raise_all(args, [=](Vec x) CONVOPS_ALWAYS {
        Vec product = fraction == 0 ? splat(1) : sqrt(x);
        for (int i = 0; i < factors; ++i) product *= x;
        return product;
    });
}

}  // namespace convops::cpu::CONVOPS_ISA
