// Device versions of the C functions that activations call. The build puts this
// file before every HIP source, in place of ROCm's device library.
#pragma once

#ifdef __HIP__
// Clang's wrappers of the standard headers expect these two.
#include <hip/amd_detail/host_defines.h>

#include <cstdlib>
#endif

#include <cmath>

namespace convops::gpu {

// Formula 7.1.26 of Abramowitz and Stegun, given exp(-x^2). In f32 it is within 6e-7 of erfc.
constexpr float approximate_erfc(float x, float gaussian) {
    const float t = 1 / (1 + 0.3275911F * __builtin_fabsf(x));
    const float series =
        0.254829592F +
        t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F)));
    const float tail = t * series * gaussian;
    return x < 0 ? 2 - tail : tail;
}

}  // namespace convops::gpu

#ifdef __HIP__
__attribute__((device)) inline float expf(float x) { return __builtin_expf(x); }
__attribute__((device)) inline float erfcf(float x) {
    return convops::gpu::approximate_erfc(x, expf(-x * x));
}
#endif
