// Powers of an array. The exponents of the usual norms take products and a square root.
#pragma once

#include "cpu/kernels/args/powers.hpp"
#include "cpu/kernels/steps/math.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <bool kIsFactor, class Raise>
CONVOPS_INLINE void raise_vector(const PowerArgs& args, int64_t first, int64_t count, Raise raise) {
    using enum PowerForm;
    const Vec base = Codec<DType::kF32>::read(args.bases + first, count);
    const uint32_t dropped =
        args.form == kOfMagnitude || args.form == kSignedFactor ? math::kFloatSign : 0;
    Vec result = raise(as<Vec>(as<Bits>(base) & ~dropped));
    if constexpr (kIsFactor) {
        if (args.form == kSignedFactor) {
            result = base > 0.0F ? result : (base < 0.0F ? -result : base);
        }
        result *= Codec<DType::kF32>::read(args.targets + first, count);
        if (args.form == kFactorUnlessZero) result = base == 0.0F ? Vec{} : result;
    }
    Codec<DType::kF32>::write(result, args.targets + first, count);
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
    constexpr float kMostFactors = 8;
    const float exponent = args.exponent;
    if (exponent == 1) return raise_all(args, [](Vec x) CONVOPS_ALWAYS { return x; });
    if (exponent == 2) return raise_all(args, [](Vec x) CONVOPS_ALWAYS { return x * x; });
    if (exponent == 0.5F) return raise_all(args, [](Vec x) CONVOPS_ALWAYS { return sqrt(x); });
    if (exponent == -0.5F) {
        return raise_all(args, [](Vec x) CONVOPS_ALWAYS { return 1.0F / sqrt(x); });
    }
    const int factors = exponent >= 0 && exponent <= kMostFactors ? static_cast<int>(exponent) : 0;
    if (static_cast<float>(factors) != exponent) {
        return raise_all(args, [=](Vec x) { return math::pow(x, splat(exponent)); });
    }
    raise_all(args, [=](Vec x) CONVOPS_ALWAYS {
        Vec product = splat(1);
        for (int i = 0; i < factors; ++i) product *= x;
        return product;
    });
}

}  // namespace convops::cpu::CONVOPS_ISA
