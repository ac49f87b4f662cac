// NEON takes a product's factor from any lane of a vector. So one load of A serves four words, and
// no broadcast takes the place of a product in the pipes.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// The first kBytes of a vector, touching no other memory. The rest is zero.
template <int kBytes>
CONVOPS_INLINE Vec load_first_bytes(const void* from) {
    // GCC would take a few bytes through a general register or a lane, and either takes a pipe.
    using Part [[gnu::vector_size(kBytes), gnu::aligned(1), gnu::may_alias]] = uint16_t;
    const Part& bytes = *static_cast<const Part*>(from);
    Vec value;
    if constexpr (kBytes == 2) asm("ldr %h0, %1" : "=w"(value) : "m"(bytes));
    if constexpr (kBytes == 4) asm("ldr %s0, %1" : "=w"(value) : "m"(bytes));
    if constexpr (kBytes == 8) asm("ldr %d0, %1" : "=w"(value) : "m"(bytes));
    if constexpr (kBytes == 16) asm("ldr %q0, %1" : "=w"(value) : "m"(bytes));
    static_assert(std::has_single_bit(unsigned{kBytes}) && kBytes >= 2 && kBytes <= 16);
    return value;
}

// As Products::accumulate, with one lane of `words` in the place of a broadcast word.
template <class Products, int kLane>
CONVOPS_INLINE void accumulate_lane(Vec& total, Vec words, Vec b) {
    Vec sum = total;  // GCC keeps an array in memory if an asm writes its elements
    constexpr Multiplier kMultiplier = Products::kTypes.multiplier;
    if constexpr (Products::kTypes.accumulator == DType::kF64) {
        asm("fmla %0.2d, %1.2d, %2.d[%3]" : "+w"(sum) : "w"(b), "w"(words), "i"(kLane));
    } else if constexpr (kMultiplier == Multiplier::kFloats) {
        asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(b), "w"(words), "i"(kLane));
    } else if constexpr (kMultiplier == Multiplier::kBf16Dots) {
        asm("bfdot %0.4s, %1.8h, %2.2h[%3]" : "+w"(sum) : "w"(b), "w"(words), "i"(kLane));
    } else if constexpr (kMultiplier == Multiplier::kIntegerDots) {
        asm("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(b), "w"(words), "i"(kLane));
    } else {
        static_assert(kMultiplier == Multiplier::kShortProducts);
        // Only the first 16 registers, which are "x", can give a lane of 16 bits.
        asm("smlal %0.4s, %1.4h, %2.h[%3]\n\tsmlal2 %0.4s, %1.8h, %2.h[%4]"
            : "+&w"(sum)
            : "w"(b), "x"(words), "i"(2 * kLane), "i"(2 * kLane + 1));
    }
    total = sum;
}

}  // namespace convops::cpu::CONVOPS_ISA
