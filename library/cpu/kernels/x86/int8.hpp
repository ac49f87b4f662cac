// The operations of int8/portable.hpp for AVX2 and AVX-512.
#pragma once

#include <immintrin.h>

#include "cpu/kernels/int8/words.hpp"

namespace convops::cpu::CONVOPS_ISA {

inline constexpr DType kDotSourceDtype = DType::kU8;
inline constexpr bool kMasksBytes = kLanes == 16;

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

CONVOPS_INLINE Ints load_weights(const void* from) { return load<Ints>(from); }

#ifdef __AVX512F__
#define CONVOPS_DOT_ENCODING ""
#else
#define CONVOPS_DOT_ENCODING "%{vex%} "  // else the assembler would choose AVX-512's
#endif

// In the register that the sum is in: GCC would move accumulators about, and spill them.
template <int kTerms>
CONVOPS_INLINE Vec add_dot(Vec sum, Vec a, Vec b) {
    if constexpr (!kHasDots) {
        Vec products;
        asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                     : "+v"(sum), "=&v"(products)
                     : "v"(a), "v"(b));
    } else if constexpr (kTerms == 4) {  // NOLINT(bugprone-branch-clone): it does not read asm
        asm volatile(CONVOPS_DOT_ENCODING "vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    } else {
        asm volatile(CONVOPS_DOT_ENCODING "vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    }
    return sum;
}

#if !defined(__AVX512F__) && !defined(CONVOPS_ISA_DOTS)
#define CONVOPS_HAS_INT16_ROW_ASM

#define CONVOPS_BROADCAST_WORD "vpbroadcastd %[a], %%ymm14\n\t"
#define CONVOPS_ADD_PRODUCTS(v) \
    "vpmaddwd %[b" #v "], %%ymm14, %%ymm15\n\tvpaddd %%ymm15, %" #v ", %" #v "\n\t"
// Both multiplications come before either addition, which keeps a Zen's pipes busier.
#define CONVOPS_ADD_LAST_PRODUCTS(v, w)                        \
    "vpmaddwd %[b" #v "], %%ymm14, %%ymm15\n\tvpmaddwd %[b" #w \
    "], %%ymm14, %%ymm14\n\t"                                  \
    "vpaddd %%ymm15, %" #v ", %" #v "\n\tvpaddd %%ymm14, %" #w ", %" #w

// Adds a word of shorts times a row of B to two, three or four vectors of sums. The row's first two
// vectors are given, and the rest are read from `b`. A tile of twelve sums then takes every
// register, which GCC manages without spills only if it has no choice.
template <int kVectors>
CONVOPS_INLINE void add_int16_row(Vec (&sums)[kVectors], const int16_t* word, Vec b0, Vec b1,
                                  const int16_t* b) {
    using Word = int16_t[2];
    using Words = int16_t[2 * kLanes];
    const auto& a = *reinterpret_cast<const Word*>(word);
    const auto* rest = reinterpret_cast<const Words*>(b);
    Vec s[] = {sums[0], sums[1], sums[2 % kVectors], sums[3 % kVectors]};
    if constexpr (kVectors == 2) {
        asm volatile(CONVOPS_BROADCAST_WORD CONVOPS_ADD_LAST_PRODUCTS(0, 1)
                     : "+x"(s[0]), "+x"(s[1])
                     : [a] "m"(a), [b0] "x"(b0), [b1] "x"(b1)
                     : "xmm14", "xmm15");
    } else if constexpr (kVectors == 3) {
        asm volatile(CONVOPS_BROADCAST_WORD CONVOPS_ADD_PRODUCTS(0) CONVOPS_ADD_LAST_PRODUCTS(1, 2)
                     : "+x"(s[0]), "+x"(s[1]), "+x"(s[2])
                     : [a] "m"(a), [b0] "x"(b0), [b1] "x"(b1), [b2] "m"(rest[2])
                     : "xmm14", "xmm15");
    } else {
        static_assert(kVectors == 4);
        asm volatile(CONVOPS_BROADCAST_WORD CONVOPS_ADD_PRODUCTS(0) CONVOPS_ADD_PRODUCTS(1)
                         CONVOPS_ADD_LAST_PRODUCTS(2, 3)
                     : "+x"(s[0]), "+x"(s[1]), "+x"(s[2]), "+x"(s[3])
                     : [a] "m"(a), [b0] "x"(b0), [b1] "x"(b1), [b2] "m"(rest[2]), [b3] "m"(rest[3])
                     : "xmm14", "xmm15");
    }
    CONVOPS_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = s[v];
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

CONVOPS_INLINE Bytes pack_shorts(Ints a, Ints b) {
    const Ints words = lane_numbers() % (kLanes / 2);
    return words_at(words / 2 * 4 + words % 2 + lane_numbers() / (kLanes / 2) * 2,
                    pack_to_s16(a, b));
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
