// AMD's share of gpu/platform/matrix_primitives.hpp.
#pragma once

namespace convops::gpu {

// The builtins take bf16 as shorts.
template <class T, int N>
CONVOPS_DEVICE auto native(const Vector<T, N>& values) {
    using Element = std::conditional_t<std::is_same_v<T, Half>, _Float16,
                                       std::conditional_t<std::is_same_v<T, float>, float, short>>;
    return std::bit_cast<Native<Element, N>>(values);
}

// They take 8-bit elements, and sums of codes, as ints.
template <class V>
CONVOPS_DEVICE auto words(const V& values) {
    return std::bit_cast<Native<int, sizeof(V) / sizeof(int)>>(values);
}

CONVOPS_DEVICE bool mfma_flushes_subnormals() {
#ifdef __gfx90a__
    return true;
#else
    return false;
#endif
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
CONVOPS_DEVICE void mfma(Vector<float, 16>& sums, const Vector<T, kMfmaTerms<T>>& a,
                         const Vector<T, kMfmaTerms<T>>& b) {
    Native<float, 16> d = native(sums);
    if constexpr (kIsFp8<T>) {
#ifdef __gfx950__
#define CONVOPS_MFMA(a_type, b_type)                            \
    d = __builtin_amdgcn_mfma_f32_32x32x16_##a_type##_##b_type( \
        std::bit_cast<int64_t>(a), std::bit_cast<int64_t>(b), d, 0, 0, 0)
        CONVOPS_WITH_FP8_NAMES(T, fp8, bf8, CONVOPS_MFMA);
#undef CONVOPS_MFMA
#else
        __builtin_trap();
#endif
    } else if constexpr (std::is_same_v<T, float>) {
        d = __builtin_amdgcn_mfma_f32_32x32x2f32(a[0], b[0], d, 0, 0, 0);
    } else if constexpr (std::is_same_v<T, Half>) {
        d = __builtin_amdgcn_mfma_f32_32x32x8f16(native(a), native(b), d, 0, 0, 0);
    } else {
        d = __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(native(a), native(b), d, 0, 0, 0);
    }
    sums = std::bit_cast<Vector<float, 16>>(d);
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

template <class T>
CONVOPS_DEVICE void wmma(Vector<float, 8>& sums, const Vector<T, 8>& a, const Vector<T, 8>& b) {
    Native<float, 8> d = native(sums);
    if constexpr (std::is_same_v<T, Half>) {
        d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(native(a), native(b), d);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
        d = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(native(a), native(b), d);
    } else {
#define CONVOPS_WMMA(a_type, b_type) \
    d = __builtin_amdgcn_wmma_f32_16x16x16_##a_type##_##b_type##_w32_gfx12(words(a), words(b), d)
        CONVOPS_WITH_FP8_NAMES(T, fp8, bf8, CONVOPS_WMMA);
#undef CONVOPS_WMMA
    }
    sums = std::bit_cast<Vector<float, 8>>(d);
}

// gfx90a takes half as many terms at a time.
template <class T>
CONVOPS_DEVICE void mfma(Vector<int32_t, 16>& sums, const Vector<T, 8>& a, const Vector<T, 8>& b) {
    auto d = words(sums);
#ifdef __gfx90a__
    d = __builtin_amdgcn_mfma_i32_32x32x8i8(words(a)[0], words(b)[0], d, 0, 0, 0);
    d = __builtin_amdgcn_mfma_i32_32x32x8i8(words(a)[1], words(b)[1], d, 0, 0, 0);
#else
    d = __builtin_amdgcn_mfma_i32_32x32x16_i8(std::bit_cast<int64_t>(a), std::bit_cast<int64_t>(b),
                                              d, 0, 0, 0);
#endif
    sums = std::bit_cast<Vector<int32_t, 16>>(d);
}

template <class T, int N>
CONVOPS_DEVICE void wmma(Vector<int32_t, 8>& sums, const Vector<T, N>& a, const Vector<T, N>& b) {
    constexpr bool kSigned = true;
    constexpr bool kSaturates = false;
    auto d = words(sums);
    if constexpr (N == 16) {
        d = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(kSigned, words(a), kSigned, words(b), d,
                                                       kSaturates);
    } else {
        d = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(kSigned, words(a), kSigned, words(b),
                                                             d, kSaturates);
    }
    sums = std::bit_cast<Vector<int32_t, 8>>(d);
}

}  // namespace convops::gpu
