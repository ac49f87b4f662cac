// The activations in f64, each within a few roundings of its argument. They call no library, so
// they serve the CPU's vectors and every GPU.
#pragma once

#include "core/problem/epilogue.hpp"

// Vector instantiations are compiled with an instruction set's flags, so none may be emitted.
#define CONVOPS_F64_INLINE [[gnu::always_inline]] static constexpr

namespace convops::core {

// `Real` is double or a vector of them, and `Bits` has a uint64_t for each. NaN passes.
template <class Real, class Bits>
class F64Activations {
public:
    CONVOPS_F64_INLINE Real activate(const EpilogueF64& epilogue, Real x) {
        switch (epilogue.activation) {
            case Activation::kNone:
                return x;
            case Activation::kRelu:
                return x < 0.0 ? Real{} : x;
            case Activation::kClamp:
                return clamp(x, epilogue.clamp_min, epilogue.clamp_max);
            case Activation::kLeakyRelu:
            case Activation::kPrelu:
                return x < 0.0 ? x * epilogue.slope : x;
            case Activation::kGelu:
                return x * normal_cdf(x);
            case Activation::kGeluTanh:
                return x / (1.0 + exp(-kTwiceRootOfTwoOverPi * (x + 0.044715 * x * x * x)));
            case Activation::kSilu:
                return x / (1.0 + exp(-x));
            case Activation::kHardswish:
                return x * (clamp(x + 3.0, 0, 6) / 6.0);
            case Activation::kSigmoid:
                return 1.0 / (1.0 + exp(-x));
            case Activation::kTanh: {
                const Real term = expm1(2.0 * clamp(x, -kSaturated, kSaturated));
                return term / (term + 2.0);
            }
            case Activation::kHardsigmoid:
                return clamp(x + 3.0, 0, 6) / 6.0;
            case Activation::kElu:
                return x < 0.0 ? expm1(x) * epilogue.slope : x;
            case Activation::kMish: {  // tanh(log(1 + e)) = e (e + 2) / (e (e + 2) + 2)
                const Real power = exp(x > kSaturated ? all(kSaturated) : x);
                const Real term = power * (power + 2.0);
                return x * (term / (term + 2.0));
            }
        }
        return x;
    }

private:
    static constexpr double kTwiceRootOfTwoOverPi = 1.5957691216057308;
    static constexpr double kSaturated = 20;      // from here on, tanh is 1
    static constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer's bits

    CONVOPS_F64_INLINE Real all(double value) { return value - Real{}; }

    CONVOPS_F64_INLINE Real clamp(Real x, double low, double high) {
        const Real raised = x < low ? all(low) : x;
        return raised > high ? all(high) : raised;
    }

    // Horner's rule, from the highest term down.
    template <class... Terms>
    CONVOPS_F64_INLINE Real polynomial(Real x, double highest, Terms... terms) {
        Real sum = all(highest);
        ((sum = sum * x + terms), ...);
        return sum;
    }

    CONVOPS_F64_INLINE Real nearest_integer(Real x) { return (x + kRounder) - kRounder; }

    CONVOPS_F64_INLINE Real power_of_two(Real whole) {
        constexpr uint64_t kExponentBias = 1023;
        constexpr int kFractionBits = 52;
        const Bits exponent = __builtin_bit_cast(Bits, whole + kRounder) + kExponentBias;
        return __builtin_bit_cast(Real, exponent << kFractionBits);
    }

    // Taylor's series, for |x| up to half the logarithm of 2.
    CONVOPS_F64_INLINE Real expm1_near_zero(Real x) {
        return x + x * x *
                       polynomial(x, 1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800,
                                  1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720,
                                  1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5);
    }

    // 2^n * exp(x - n ln 2). The power comes in two halves, which reach subnormals and infinity.
    CONVOPS_F64_INLINE Real exp(Real x) {
        constexpr double kLog2E = 1.4426950408889634;
        constexpr double kLn2High = 0x1.62e42feep-1;  // so short that n times it is exact
        constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
        constexpr double kReach = 750;  // by here it is zero or infinity
        const Real bounded = clamp(x, -kReach, kReach);
        const Real n = nearest_integer(bounded * kLog2E);
        const Real half = nearest_integer(n * 0.5);
        const Real near_one = 1.0 + expm1_near_zero((bounded - n * kLn2High) - n * kLn2Low);
        return near_one * power_of_two(half) * power_of_two(n - half);
    }

    CONVOPS_F64_INLINE Real expm1(Real x) {
        constexpr double kNearZero = 0.34;
        return x * x < kNearZero * kNearZero ? expm1_near_zero(x) : exp(x) - 1.0;
    }

    // Its tail is exp(-x^2 / 2) * t * P(2t - 1), with t = 4 / (4 + |x|). P is a Chebyshev fit for
    // |x| up to 40, with an error of 5e-18.
    CONVOPS_F64_INLINE Real normal_cdf(Real x) {
        const Real t = 4.0 / (4.0 + (x < 0.0 ? -x : x));
        const Real fit =
            polynomial(2.0 * t - 1.0, -2.497656040005819e-10, 2.538239294124045e-12,
                       3.4941320389877053e-09, -3.710597518187836e-09, -1.9086782108602714e-08,
                       3.86549204780548e-08, 6.588577640171114e-08, -2.5501783481421163e-07,
                       -1.5624767488424463e-07, 1.479753296538511e-06, 1.7873270813696003e-07,
                       -8.78605374206445e-06, -4.769608514812176e-07, 5.777370603749276e-05,
                       3.333606244589607e-05, -0.00040770461062014716, -0.0008699230904510149,
                       0.0018850472414062543, 0.015099143722669163, 0.04663046448992335,
                       0.09678435018555484, 0.15197416049297294, 0.18882128260393788);
        const Real tail = exp(-0.5 * x * x) * t * fit;
        return x < 0.0 ? tail : 1.0 - tail;
    }
};

constexpr float activate_scalar(const Epilogue& epilogue, float x) { return epilogue.activate(x); }

constexpr double activate_scalar(const EpilogueF64& epilogue, double x) {
    return F64Activations<double, uint64_t>::activate(epilogue, x);
}

}  // namespace convops::core
