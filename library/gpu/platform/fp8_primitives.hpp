// Conversions of OCP's 8-bit floats. F8 is F8E4M3 or F8E5M2.
//
//   has_exact_fp8()                 whether the matrix unit takes fp8 and adds it as well as it
//                                   does f16; not a constant expression
//   to_halves<F8>(word)             the four values as f16, exactly. Their order is the platform's
//                                   own, and the same in both formats
//   saturate_pair<F8>(low, high)    two bytes: the nearest finite values, or NaN
#pragma once

#include "gpu/params/fp8.hpp"
#include "gpu/platform/primitives.hpp"

// Calls call(a's name, b's name), with a vendor's names for the formats of the Fp8 type T.
#define CONVOPS_WITH_FP8_NAMES(T, e4m3, e5m2, call)                         \
    if constexpr (std::is_same_v<T, Fp8<F8E4M3, F8E4M3>>) call(e4m3, e4m3); \
    if constexpr (std::is_same_v<T, Fp8<F8E4M3, F8E5M2>>) call(e4m3, e5m2); \
    if constexpr (std::is_same_v<T, Fp8<F8E5M2, F8E4M3>>) call(e5m2, e4m3); \
    if constexpr (std::is_same_v<T, Fp8<F8E5M2, F8E5M2>>) call(e5m2, e5m2)

namespace convops::gpu {

// Each platform's product of two pairs of f16.
CONVOPS_DEVICE uint32_t multiply_halves(uint32_t a, uint32_t b);

// For chips with no such conversion: to_half_bits on four bytes at once, the even ones first.
template <class F8>
CONVOPS_DEVICE Vector<uint32_t, 2> shift_to_halves(uint32_t word) {
    if constexpr (std::is_same_v<F8, F8E5M2>) {
        return {word << 8 & 0xff00ff00, word & 0xff00ff00};
    } else {
        constexpr uint32_t kSigns = 0x80008000;
        constexpr uint32_t kMagnitudes = 0x7f807f80;
        constexpr uint32_t kScales = from_float<Half>(kHalfBitsScale<F8>).bits * 0x10001U;
        const uint32_t low_bits = word & 0x7f7f7f7f;
        const uint32_t magnitudes = low_bits | ((low_bits + 0x01010101) & 0x80808080);
        const uint32_t even = (word << 8 & kSigns) | (magnitudes << 7 & kMagnitudes);
        const uint32_t odd = (word & kSigns) | (magnitudes >> 1 & kMagnitudes);
        return {multiply_halves(even, kScales), multiply_halves(odd, kScales)};
    }
}

// Likewise.
template <class F8>
CONVOPS_DEVICE uint32_t round_to_pair(float low, float high) {
    return from_float<F8>(low).bits | uint32_t{from_float<F8>(high).bits} << 8;
}

}  // namespace convops::gpu

#ifdef CONVOPS_GPU_EMULATED
#include "emulator/fp8.hpp"
#elif defined(CONVOPS_GPU_HIP)
#include "gpu/platform/hip_fp8.hpp"
#else
#include "gpu/platform/cuda_fp8.hpp"
#endif
