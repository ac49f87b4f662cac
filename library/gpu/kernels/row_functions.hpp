// The functions of a row program on a GPU. CUDA has a library of them. The HIP kernels are built
// without ROCm's, so these stand in for what Clang lacks, and the emulator runs them too.
#pragma once

#include "core/base/power.hpp"
#include "core/steps/functions.hpp"
#include "gpu/platform/hip_math.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

#ifdef CONVOPS_GPU_CUDA

CONVOPS_DEVICE float apply_on_device(Function function, float a, float b, float c) {
    return apply(function, a, b, c);
}

#else

// From 1 on, x / pi is found modulo 2, in fixed point, from the 64 bits of 1 / pi that bear on it.
CONVOPS_DEVICE float sine(float x, bool is_cosine) {
    constexpr double kPi = 3.141592653589793;
    constexpr uint64_t kInversePi[] = {0, 0x517cc1b727220a94, 0xfe13abe8fa9a6ee0,
                                       0x6db14acc9e21c820};
    constexpr uint64_t kHalf = uint64_t{1} << 62;
    const float size = __builtin_fabsf(x);
    if (!(size < INFINITY)) return NAN;
    double angle = is_cosine ? kPi / 2 - size : size;
    if (size >= 1) {
        // size = mantissa * 2^(shift - 63)
        const auto bits = std::bit_cast<uint32_t>(size);
        const uint64_t mantissa = (bits & 0x7fffff) | 0x800000;
        const uint32_t shift = (bits >> 23) - 87;
        const uint64_t window = kInversePi[shift / 64] << shift % 64 |
                                kInversePi[shift / 64 + 1] >> 1 >> (63 - shift % 64);
        const uint64_t turns = mantissa * window + (is_cosine ? kHalf : 0);
        angle = static_cast<double>(static_cast<int64_t>(turns << 1)) * (kPi * 0x1p-64);
        if ((turns + kHalf) >> 63 != 0) angle = -angle;
    }
    double series = 1;
    CONVOPS_UNROLL
    for (int n = 14; n > 0; n -= 2) series = 1 - series * angle * angle * (1.0 / (n * (n + 1)));
    const auto result = static_cast<float>(series * angle);
    return !is_cosine && __builtin_signbit(x) ? -result : result;
}

// Near zero the closed form cancels, and the Taylor series takes over.
CONVOPS_DEVICE float error_function(float x) {
    constexpr float kSlope = 1.12837917F;  // 2 / sqrt(pi)
    const float s = x * x;
    if (!(s < 0.25F)) return 1 - approximate_erfc(x, expf(-s));
    return kSlope * x *
           (1 - s * (1.0F / 3 - s * (0.1F - s * (1.0F / 42 - s * (1.0F / 216 - s / 1320)))));
}

CONVOPS_DEVICE float apply_on_device(Function function, float a, float b, float c) {
    if (function == Function::kSin || function == Function::kCos) {
        return sine(a, function == Function::kCos);
    }
    if (function == Function::kPower) return static_cast<float>(power(a, b));
    if (function == Function::kErf) return error_function(a);
    return apply(function, a, b, c);
}

#endif

}  // namespace convops::gpu
