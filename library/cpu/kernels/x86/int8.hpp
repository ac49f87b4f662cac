// The operations of int8/portable.hpp for AVX2 and AVX-512.
#pragma once

#include <immintrin.h>

#include "cpu/kernels/int8/words.hpp"

namespace convops::cpu::CONVOPS_ISA {

inline constexpr bool kTakesSigned = false;
inline constexpr bool kMasksBytes = kLanes == 16;
inline constexpr double kDotCost = kWordCodes == 4 ? 1 : 1.25;

// The instructions are named directly, since each has one spelling at both widths.
#define CONVOPS_X86_BINARY(name, instruction)                           \
    template <class A, class B>                                         \
    CONVOPS_INLINE Bytes name(A a, B b) {                               \
        Bytes result;                                                   \
        asm(instruction " %2, %1, %0" : "=v"(result) : "v"(a), "v"(b)); \
        return result;                                                  \
    }

CONVOPS_X86_BINARY(pack_to_s16, "vpackssdw")
CONVOPS_X86_BINARY(pack_to_u8, "vpackuswb")
CONVOPS_X86_BINARY(add_saturating_s16, "vpaddsw")
CONVOPS_X86_BINARY(low_bytes, "vpunpcklbw")
CONVOPS_X86_BINARY(high_bytes, "vpunpckhbw")
CONVOPS_X86_BINARY(low_shorts, "vpunpcklwd")
CONVOPS_X86_BINARY(high_shorts, "vpunpckhwd")
CONVOPS_X86_BINARY(words_at, "vpermd")

CONVOPS_INLINE Ints load_weights(const std::byte* from) { return load<Ints>(from); }

// In the register that the sum is in: GCC would move accumulators about, and spill them.
CONVOPS_INLINE Ints add_dot(Ints sum, Ints a, Ints b) {
#ifndef CONVOPS_INT8_DOT
    Ints products;
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(sum), "=&v"(products)
                 : "v"(a), "v"(b));
#elif defined(__AVX512F__)
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#endif
    return sum;
}

#ifndef CONVOPS_INT8_DOT
// Both multiplications come before either addition, which keeps a Zen's pipes busier. The second
// product takes the register of `a`.
CONVOPS_INLINE void add_dots(Ints (&sums)[2], Ints a, const Ints (&b)[2]) {
    Ints first = sums[0];
    Ints second = sums[1];
    Ints products;
    asm volatile(
        "vpmaddwd %4, %3, %2\n\tvpmaddwd %5, %3, %3\n\tvpaddd %2, %0, %0\n\tvpaddd %3, %1, %1"
        : "+v"(first), "+v"(second), "=&v"(products), "+&v"(a)
        : "v"(b[0]), "v"(b[1]));
    sums[0] = first;
    sums[1] = second;
}
#endif

template <bool kIsSigned>
CONVOPS_INLINE Ints widen_codes(const uint8_t* from) {
#ifdef __AVX512F__
    constexpr __mmask16 kAll = 0xffff;
    const auto codes = load<__m128i>(from);
    return as<Ints>(kIsSigned ? _mm512_maskz_cvtepi8_epi32(kAll, codes)
                              : _mm512_maskz_cvtepu8_epi32(kAll, codes));
#else
    const __m128i codes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(from));
    return as<Ints>(kIsSigned ? _mm256_cvtepi8_epi32(codes) : _mm256_cvtepu8_epi32(codes));
#endif
}

// Packing and unpacking keep to 128-bit parts, so the words are transposed before or after.
inline constexpr int kParts = kLanes / 4;

CONVOPS_INLINE void widen_to_shorts(Bytes codes, Bytes (&halves)[2]) {
    const Ints pairs = lane_numbers() / 2;
    const Bytes spread = words_at((pairs % 2 * kParts + pairs / 2) * 2 + lane_numbers() % 2, codes);
    halves[0] = low_bytes(spread, Bytes{});
    halves[1] = high_bytes(spread, Bytes{});
}

CONVOPS_INLINE Ints round_to_ints(Vec values) {
    Ints rounded;
    asm("vcvtps2dq %1, %0" : "=v"(rounded) : "v"(values));
    return rounded;
}

CONVOPS_INLINE Bytes pack_codes(Ints a, Ints b, Ints c, Ints d, Ints zero_points) {
    return words_at(lane_numbers() % kParts * 4 + lane_numbers() / kParts,
                    pack_to_u8(add_saturating_s16(pack_to_s16(a, b), zero_points),
                               add_saturating_s16(pack_to_s16(c, d), zero_points)));
}

CONVOPS_INLINE void interleave_bytes(Bytes a, Bytes b, Bytes c, Bytes d, Bytes (&words)[4]) {
    const Ints order = lane_numbers() % 4 * kParts + lane_numbers() / 4;
    a = words_at(order, a);
    c = words_at(order, c);
    if constexpr (kWordCodes == 4) {  // else they are zero
        b = words_at(order, b);
        d = words_at(order, d);
    }
    words[0] = low_shorts(low_bytes(a, b), low_bytes(c, d));
    words[1] = high_shorts(low_bytes(a, b), low_bytes(c, d));
    words[2] = low_shorts(high_bytes(a, b), high_bytes(c, d));
    words[3] = high_shorts(high_bytes(a, b), high_bytes(c, d));
}

#ifdef __AVX512F__
CONVOPS_INLINE Bytes load_some_bytes(const uint8_t* from, int64_t count) {
    return as<Bytes>(_mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, count), from));
}

CONVOPS_INLINE void store_some_bytes(Bytes value, uint8_t* to, int64_t count) {
    _mm512_mask_storeu_epi8(to, _bzhi_u64(~0ULL, count), as<__m512i>(value));
}
#else
[[gnu::noinline]] inline Bytes load_some_bytes(const uint8_t* from, int64_t count) {
    Bytes value{};
    std::memcpy(&value, from, count);
    return value;
}

[[gnu::noinline]] inline void store_some_bytes(Bytes value, uint8_t* to, int64_t count) {
    std::memcpy(to, &value, count);
}
#endif

}  // namespace convops::cpu::CONVOPS_ISA
