// The activations on vectors. Each is written so that NaN passes.
#pragma once

#include "core/problem/f64_activations.hpp"
#include "core/problem/requantize.hpp"
#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

using RealEpilogue = EpilogueOf<Real>;

#ifndef CONVOPS_HAS_BOUNDS
CONVOPS_INLINE Vec at_least(Vec x, Vec low) { return low > x ? low : x; }
CONVOPS_INLINE Vec at_most(Vec x, Vec high) { return high < x ? high : x; }
#endif

#ifdef CONVOPS_ISA_F64
[[gnu::noinline]] inline Vec activate_f64(const RealEpilogue& epilogue, Vec x) {
    return F64Activations<Vec, Bits>::activate(epilogue, x);
}

// As below. Beside sums in f64, a call for each vector is cheap.
template <class Visit>
CONVOPS_INLINE void with_activation(const RealEpilogue& epilogue, Visit visit) {
    if (epilogue.activation == Activation::kNone || epilogue.activation == Activation::kPrelu) {
        return visit([](Vec x) { return x; });
    }
    visit([&](Vec x) { return activate_f64(epilogue, x); });
}
#else
inline constexpr float kLog2E = 1.44269504F;

CONVOPS_INLINE Vec clamp(Vec x, float low, float high) {
    return at_most(at_least(x, splat(low)), splat(high));
}

// Horner's rule, from the highest term down.
template <size_t kCount>
CONVOPS_INLINE Vec polynomial(Vec x, const float (&terms)[kCount]) {
    Vec sum = splat(terms[0]);
    CONVOPS_UNROLL
    for (size_t i = 1; i < kCount; ++i) sum = fma(sum, x, splat(terms[i]));
    return sum;
}

// 2^f for |f| <= 1/2: the minimax polynomial that is exact at zero, with a relative error of 1e-7.
CONVOPS_INLINE Vec exp2_near_zero(Vec f) {
    return polynomial(
        f, {1.32647271e-3F, 9.67151286e-3F, 5.55073375e-2F, 0.240222421F, 0.693146978F, 1.0F});
}

// 2^x = 2^n * 2^(x - n), for the nearest integer n.
CONVOPS_INLINE Vec exp2(Vec x) {
#ifdef CONVOPS_HAS_SCALEF
    const Vec fraction = signed_fraction(x);
    return scale_by_power_of_two(exp2_near_zero(fraction), x - fraction);
#else
    constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
    constexpr int kExponentBias = 127;
    constexpr int kFractionBits = 23;
    // At these bounds, the exponent's bits are those of zero and of infinity.
    const Vec bounded = clamp(x, -kExponentBias, kExponentBias + 1);
    const Vec shifted = bounded + kRounder;
    const Vec power = as<Vec>((as<Bits>(shifted) + kExponentBias) << kFractionBits);
    return exp2_near_zero(bounded - (shifted - kRounder)) * power;
#endif
}

CONVOPS_INLINE Vec exp(Vec x) { return exp2(x * kLog2E); }

// The normal distribution function, as 1/2 plus a minimax odd rational function. Its error is
// 2e-7, nearly all from rounding. Its two polynomials do not wait for each other.
CONVOPS_INLINE Vec normal_cdf(Vec x) {
    constexpr float kReach = 5.8F;  // by here the function has passed 0 and 1, with any rounding
    const Vec bounded = clamp(x, -kReach, kReach);
    const Vec square = bounded * bounded;
    const Vec numerator = polynomial(square, {2.3386722e-8F, 6.36002727e-6F, 1.64322237e-4F,
                                              4.65085451e-3F, 3.33722778e-2F, 0.398942245F});
    const Vec denominator = polynomial(square, {1.21659115e-6F, 7.24003773e-5F, 1.85898455e-3F,
                                                2.83787164e-2F, 0.250317984F, 1.0F});
    return clamp(fma(bounded, numerator / denominator, splat(0.5F)), 0, 1);
}

using VectorMath = ReproducibleMath<Vec, Bits>;

// Calls visit with the activation as a function of a vector, so that its loop has no switch. A
// PReLU is left to the caller, which has its slopes.
template <class Visit>
CONVOPS_INLINE void with_activation(const Epilogue& epilogue, Visit visit) {
    const float low = epilogue.clamp_min;
    const float high = epilogue.clamp_max;
    const float slope = epilogue.slope;
    switch (epilogue.activation) {
        case Activation::kNone:
        case Activation::kPrelu:
            return visit([](Vec x) { return x; });
        case Activation::kRelu:
            return visit([](Vec x) { return at_least(x, Vec{}); });
        case Activation::kClamp:
            return visit([=](Vec x) { return clamp(x, low, high); });
        case Activation::kLeakyRelu:
            return visit([=](Vec x) { return x < 0.0F ? x * slope : x; });
        case Activation::kGelu:
            return visit([](Vec x) { return x * normal_cdf(x); });
        case Activation::kGeluTanh:
            return visit([](Vec x) {
                const Vec factor =
                    fma(x * x, splat(-0.07135481F * kLog2E), splat(-1.59576912F * kLog2E));
                return x / (1.0F + exp2(x * factor));
            });
        case Activation::kSilu:
            return visit([](Vec x) { return x / (1.0F + exp2(x * -kLog2E)); });
        case Activation::kHardswish:
            return visit([](Vec x) { return x * (clamp(x + 3.0F, 0, 6) * (1.0F / 6)); });
        case Activation::kSigmoid:
            return visit([](Vec x) { return 1.0F / (1.0F + exp2(x * -kLog2E)); });
        case Activation::kTanh:
            return visit([](Vec x) { return VectorMath::tanh(x); });
        case Activation::kHardsigmoid:
            return visit([](Vec x) { return clamp(x + 3.0F, 0, 6) * (1.0F / 6); });
        case Activation::kElu:
            return visit([=](Vec x) { return x < 0.0F ? VectorMath::expm1(x) * slope : x; });
        case Activation::kMish:
            return visit([](Vec x) { return VectorMath::mish(x); });
    }
}
#endif

}  // namespace convops::cpu::CONVOPS_ISA
