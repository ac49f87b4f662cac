// result = activation(alpha * sum + bias + beta * addend)
#pragma once

#include <cmath>

#include "core/base/integers.hpp"

namespace convops::core {

// The values are those of the C API.
enum class Activation : int32_t {
    kNone,
    kRelu,
    kClamp,
    kLeakyRelu,
    kGelu,
    kGeluTanh,
    kSilu,
    kHardswish,
    kSigmoid,
    kTanh,
    kHardsigmoid,
    kElu,
    kMish,
    kPrelu,  // a leaky ReLU whose slopes, one for each channel, are an operand
};

constexpr bool has_slope(Activation activation) {
    return activation == Activation::kLeakyRelu || activation == Activation::kElu;
}

template <class Real>
struct EpilogueOf {
    Real alpha = 1;
    Real beta = 1;
    Activation activation = Activation::kNone;
    Real slope = 0;  // of a leaky ReLU, or of an ELU just below zero
    Real clamp_min = 0;
    Real clamp_max = 0;

    template <class Other>
    [[gnu::always_inline]] constexpr operator EpilogueOf<Other>() const {
        return {Other(alpha), Other(beta),      activation,
                Other(slope), Other(clamp_min), Other(clamp_max)};
    }

    // The scalar form in f32; see f64_activations.hpp for the other. Comparisons are written so
    // that NaN passes through them.
    constexpr float activate(float x) const
        requires(sizeof(Real) == sizeof(float))
    {
        switch (activation) {
            case Activation::kNone:
                return x;
            case Activation::kRelu:
                return x < 0 ? 0 : x;
            case Activation::kClamp:
                return clamp(x, clamp_min, clamp_max);
            case Activation::kLeakyRelu:
            case Activation::kPrelu:
                return x < 0 ? x * slope : x;
            case Activation::kGelu:
                return 0.5F * x * erfcf(x * -0.70710678F);
            case Activation::kGeluTanh:
                return x / (1 + expf(x * (-1.59576912F - 0.07135481F * x * x)));
            case Activation::kSilu:
                return x / (1 + expf(-x));
            case Activation::kHardswish:
                return x * (clamp(x + 3, 0, 6) / 6);
            case Activation::kSigmoid:
                return 1 / (1 + expf(-x));
            case Activation::kHardsigmoid:
                return clamp(x + 3, 0, 6) / 6;
            case Activation::kTanh:
            case Activation::kElu:
            case Activation::kMish:
                return activate_by_exponential(x);
        }
        return x;
    }

    // GPU kernels hold a copy of every activation, so these three share one exponential.
    constexpr float activate_by_exponential(float x) const {
        const float bounded = x > kSaturated ? kSaturated : x;
        const float exponent = activation == Activation::kTanh ? 2 * bounded : bounded;
        const float power = expf(exponent);
        const float series =
            exponent * (1 + exponent * (0.5F + exponent * (1.0F / 6 + exponent * (1.0F / 24))));
        const float less_one = exponent * exponent < kNearZero * kNearZero ? series : power - 1;
        if (activation == Activation::kElu) return x < 0 ? slope * less_one : x;
        const float term = activation == Activation::kTanh ? less_one : power * (power + 2);
        return (activation == Activation::kTanh ? 1 : x) * (term / (term + 2));
    }

    static constexpr float kSaturated = 10;      // from here on, tanh is 1 in f32
    static constexpr float kNearZero = 0.0625F;  // up to here, a series gives exp(x) - 1

    static constexpr float clamp(float x, float low, float high) {
        if (x < low) return low;
        return x > high ? high : x;
    }

    bool operator==(const EpilogueOf&) const = default;
};

using Epilogue = EpilogueOf<float>;

// A problem's. Unless that is in f64, its numbers have been rounded to f32.
using EpilogueF64 = EpilogueOf<double>;

}  // namespace convops::core
