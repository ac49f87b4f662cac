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
};

struct Epilogue {
    float alpha = 1;
    float beta = 1;
    Activation activation = Activation::kNone;
    float slope = 0;
    float clamp_min = 0;
    float clamp_max = 0;

    // The scalar form. Comparisons are written so that NaN passes through them.
    constexpr float activate(float x) const {
        switch (activation) {
            case Activation::kNone:
                return x;
            case Activation::kRelu:
                return x < 0 ? 0 : x;
            case Activation::kClamp:
                return clamp(x, clamp_min, clamp_max);
            case Activation::kLeakyRelu:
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
        }
        return x;
    }

    static constexpr float clamp(float x, float low, float high) {
        if (x < low) return low;
        return x > high ? high : x;
    }

    bool operator==(const Epilogue&) const = default;
};

}  // namespace convops::core
