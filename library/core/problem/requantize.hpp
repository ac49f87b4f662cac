// The f32 steps between a quantized sum and its code. Each is one IEEE operation and none is fused
// with another, so every processor and GPU gets the same bits.
#pragma once

#include <type_traits>

#include "core/base/dtype.hpp"
#include "core/problem/epilogue.hpp"

// Vector instantiations are compiled with an instruction set's flags, so none may be emitted.
#define CONVOPS_REQUANTIZE_INLINE [[gnu::always_inline]] constexpr

namespace convops::core {

// a * b, which the compiler cannot contract with an addition. `Real` is float, or a vector of them
// in a source that is built with -ffp-contract=off.
template <class Real>
CONVOPS_REQUANTIZE_INLINE Real rounded_product(Real a, Real b) {
#ifdef __CUDA_ARCH__
    return __fmul_rn(a, b);
#elif defined(__clang__)
#pragma clang fp contract(off)
    return a * b;
#else
    Real product = a * b;
    if constexpr (std::is_same_v<Real, float>) asm("" : "+g"(product));
    return product;
#endif
}

// The activations. `Bits` holds a uint32_t for each float of `Real`. NaN passes.
template <class Real, class Bits>
struct ReproducibleMath {
    CONVOPS_REQUANTIZE_INLINE static Real all(float value) { return value - Real{}; }

    CONVOPS_REQUANTIZE_INLINE static Real times(Real a, float b) {
        return rounded_product(a, all(b));
    }

    CONVOPS_REQUANTIZE_INLINE static Real clamp(Real x, float low, float high) {
        const Real raised = all(low) > x ? all(low) : x;
        return all(high) < raised ? all(high) : raised;
    }

    // Horner's rule, from the highest term down.
    template <class... Terms>
    CONVOPS_REQUANTIZE_INLINE static Real polynomial(Real x, float highest, Terms... terms) {
        Real sum = all(highest);
        ((sum = rounded_product(sum, x) + terms), ...);
        return sum;
    }

    // 2^n * 2^(x - n) for the nearest integer n, with a minimax polynomial (error 1e-7).
    CONVOPS_REQUANTIZE_INLINE static Real exp2(Real x) {
        constexpr float kRounder = 0x1.8p23F;  // adding it leaves n in the low bits
        constexpr uint32_t kExponentBias = 127;
        constexpr int kFractionBits = 23;
        const Real bounded = clamp(x, -127, 128);  // the exponents of zero and of infinity
        const Real shifted = bounded + kRounder;
        const Bits power = (__builtin_bit_cast(Bits, shifted) + kExponentBias) << kFractionBits;
        return rounded_product(
            polynomial(bounded - (shifted - kRounder), 1.32647271e-3F, 9.67151286e-3F,
                       5.55073375e-2F, 0.240222421F, 0.693146978F, 1.0F),
            __builtin_bit_cast(Real, power));
    }

    // Formula 7.1.26 of Abramowitz and Stegun (error 7.5e-8).
    CONVOPS_REQUANTIZE_INLINE static Real normal_cdf(Real x) {
        const Real t = 1.0F / (times(x < 0.0F ? -x : x, 0.231641888F) + 1.0F);
        const Real series = polynomial(t, 0.5307027145F, -0.7265760135F, 0.7107068705F,
                                       -0.142248368F, 0.127414796F);
        const Real tail = rounded_product(rounded_product(series, t),
                                          exp2(times(rounded_product(x, x), -0.5F * kLog2E)));
        return x < 0.0F ? tail : 1.0F - tail;
    }

    CONVOPS_REQUANTIZE_INLINE static Real expm1(Real x) {
        const Real series = rounded_product(x, polynomial(x, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F));
        return rounded_product(x, x) < Epilogue::kNearZero * Epilogue::kNearZero
                   ? series
                   : exp2(times(x, kLog2E)) - 1.0F;
    }

    CONVOPS_REQUANTIZE_INLINE static Real tanh(Real x) {
        const Real term = expm1(times(clamp(x, -Epilogue::kSaturated, Epilogue::kSaturated), 2));
        return term / (term + 2.0F);
    }

    // tanh(log(1 + e)) = e (e + 2) / (e (e + 2) + 2)
    CONVOPS_REQUANTIZE_INLINE static Real mish(Real x) {
        const Real power =
            exp2(times(x > Epilogue::kSaturated ? all(Epilogue::kSaturated) : x, kLog2E));
        const Real term = rounded_product(power, power + 2.0F);
        return rounded_product(x, term / (term + 2.0F));
    }

    CONVOPS_REQUANTIZE_INLINE static Real activate(Activation activation, const Epilogue& epilogue,
                                                   Real x) {
        switch (activation) {
            case Activation::kNone:
                return x;
            case Activation::kRelu:
                return Real{} > x ? Real{} : x;
            case Activation::kClamp:
                return clamp(x, epilogue.clamp_min, epilogue.clamp_max);
            case Activation::kLeakyRelu:
            case Activation::kPrelu:
                return x < 0.0F ? times(x, epilogue.slope) : x;
            case Activation::kGelu:
                return rounded_product(x, normal_cdf(x));
            case Activation::kGeluTanh: {
                const Real factor =
                    polynomial(rounded_product(x, x), -0.07135481F * kLog2E, -1.59576912F * kLog2E);
                return x / (1.0F + exp2(rounded_product(x, factor)));
            }
            case Activation::kSilu:
                return x / (1.0F + exp2(times(x, -kLog2E)));
            case Activation::kHardswish:
                return rounded_product(x, times(clamp(x + 3.0F, 0, 6), 1.0F / 6));
            case Activation::kSigmoid:
                return 1.0F / (1.0F + exp2(times(x, -kLog2E)));
            case Activation::kTanh:
                return tanh(x);
            case Activation::kHardsigmoid:
                return times(clamp(x + 3.0F, 0, 6), 1.0F / 6);
            case Activation::kElu:
                return x < 0.0F ? times(expm1(x), epilogue.slope) : x;
            case Activation::kMish:
                return mish(x);
        }
        return x;
    }

    static constexpr float kLog2E = 1.44269504F;
};

constexpr float activate_reproducibly(const Epilogue& epilogue, float x) {
    return ReproducibleMath<float, uint32_t>::activate(epilogue.activation, epilogue, x);
}

// saturate(round_to_even(value) + zero_point), as a code of `dtype`.
constexpr int32_t quantize(float value, DType dtype, int32_t zero_point) {
    constexpr float kRounder = 0x1.8p23F;  // at this size, f32 holds whole numbers alone
    const auto low = static_cast<float>(lowest_code(dtype) - zero_point);
    const auto high = static_cast<float>(highest_code(dtype) - zero_point);
    const float raised = value > low ? value : low;
    const float bounded = raised < high ? raised : high;
    return static_cast<int32_t>(bounded + kRounder - kRounder) + zero_point;
}

}  // namespace convops::core
