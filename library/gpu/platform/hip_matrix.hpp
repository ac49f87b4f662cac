// AMD's share of gpu/platform/matrix_primitives.hpp.
#pragma once

namespace convops::gpu {

// The builtins take the compiler's own vectors, with bf16 as shorts.
template <class T, int N>
using Native = T __attribute__((ext_vector_type(N)));

template <class T, int N>
CONVOPS_DEVICE auto native(const Vector<T, N>& values) {
    using Element = std::conditional_t<std::is_same_v<T, Half>, _Float16,
                                       std::conditional_t<std::is_same_v<T, float>, float, short>>;
    return std::bit_cast<Native<Element, N>>(values);
}

template <class T>
CONVOPS_DEVICE void mfma(Vector<float, 4>& sums, const Vector<T, kMfmaTerms<T>>& a,
                         const Vector<T, kMfmaTerms<T>>& b) {
    Native<float, 4> d = native(sums);
    if constexpr (std::is_same_v<T, float>) {
        d = __builtin_amdgcn_mfma_f32_16x16x4f32(a[0], b[0], d, 0, 0, 0);
    } else if constexpr (std::is_same_v<T, Half>) {
        d = __builtin_amdgcn_mfma_f32_16x16x16f16(native(a), native(b), d, 0, 0, 0);
    } else {
        d = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(native(a), native(b), d, 0, 0, 0);
    }
    sums = std::bit_cast<Vector<float, 4>>(d);
}

template <class T>
CONVOPS_DEVICE void wmma(Vector<float, 8>& sums, const Vector<T, 16>& a, const Vector<T, 16>& b) {
    Native<float, 8> d = native(sums);
    if constexpr (std::is_same_v<T, Half>) {
        d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(native(a), native(b), d);
    } else {
        d = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(native(a), native(b), d);
    }
    sums = std::bit_cast<Vector<float, 8>>(d);
}

}  // namespace convops::gpu
