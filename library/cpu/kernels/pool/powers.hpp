// Powers of an array. The exponents of the usual norms take products and a square root.
#pragma once

#include "cpu/kernels/args/powers.hpp"
#include "cpu/kernels/steps/math.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <class Raise>
CONVOPS_INLINE Vec with_power(PowerForm form, Vec base, Vec target, Raise raise) {
    const bool drops_sign = form == PowerForm::kOfMagnitude || form == PowerForm::kSignedFactor;
    const Vec power = raise(drops_sign ? math::abs(base) : base);
    if (form == PowerForm::kFactor) return target * power;
    if (form == PowerForm::kFactorUnlessZero) return base == 0.0F ? Vec{} : target * power;
    if (form != PowerForm::kSignedFactor) return power;
    return target * (base > 0.0F ? power : (base < 0.0F ? -power : base));
}

template <class Raise>
CONVOPS_INLINE void raise_all(const PowerArgs& given, Raise raise) {
    const PowerArgs args = given;  // a copy, which the stores cannot alias
    for (int64_t i = 0; i < args.count; i += kLanes) {
        const int64_t count = lanes_left(args.count - i);
        const Vec bases = Codec<DType::kF32>::read(args.bases + i, count);
        const Vec targets = Codec<DType::kF32>::read(args.targets + i, count);
        Codec<DType::kF32>::write(with_power(args.form, bases, targets, raise), args.targets + i,
                                  count);
    }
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
        return raise_all(args, [&](Vec x) CONVOPS_ALWAYS { return math::pow(x, splat(exponent)); });
    }
    raise_all(args, [&](Vec x) CONVOPS_ALWAYS {
        Vec product = splat(1);
        for (int i = 0; i < factors; ++i) product *= x;
        return product;
    });
}

}  // namespace convops::cpu::CONVOPS_ISA
