// The operations that need an instruction set's own instructions, through Highway.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

using FloatTag = hn::ScalableTag<Real>;

// Elsewhere, Highway's masked operations touch whole vectors.
inline constexpr bool kMasksFloats = HWY_ARCH_X86 != 0 && kRegisterBytes >= 32;
inline constexpr bool kMasksShorts = HWY_ARCH_X86 != 0 && kLanes >= 16;
static_assert(kMasksShorts || kLanes <= 8);

CONVOPS_INLINE hn::Vec<FloatTag> native(Vec value) { return as<hn::Vec<FloatTag>>(value); }

// Highway's FirstN takes counts past 255 too, which would cost a branch at every use.
template <class Tag>
CONVOPS_INLINE auto first_lanes(Tag tag, int64_t count) {
    return hn::FirstN(tag, static_cast<uint8_t>(count));
}

CONVOPS_INLINE Vec fma(Vec a, Vec b, Vec c) {
    return as<Vec>(hn::MulAdd(native(a), native(b), native(c)));
}

CONVOPS_INLINE Vec sqrt(Vec x) { return as<Vec>(hn::Sqrt(native(x))); }

CONVOPS_INLINE bool all_lanes(Ints mask) {
    return hn::AllTrue(FloatTag{}, hn::MaskFromVec(native(as<Vec>(mask))));
}

CONVOPS_INLINE Vec load_n(const Real* from, int64_t count) {
    if constexpr (!kMasksFloats) return count == kLanes ? load(from) : load_lanes<Vec>(from, count);
    return as<Vec>(hn::MaskedLoad(first_lanes(FloatTag{}, count), FloatTag{}, from));
}

CONVOPS_INLINE void store_n(Vec value, Real* to, int64_t count) {
    if constexpr (!kMasksFloats) return store_lanes(value, to, count);
    // AVX2's masked store takes some 15 cycles on AMD's processors.
    if constexpr (kRegisterBytes == 32) {
        if (count == kLanes) return store(value, to);
        using Floats = float __attribute__((vector_size(kRegisterBytes)));
        const auto words = as<Floats>(value);
        const int64_t bytes = count * kLaneBytes;
        auto rest = __builtin_shufflevector(words, words, 0, 1, 2, 3);
        if ((bytes & 16) != 0) {
            std::memcpy(to, &rest, 16);
            constexpr int kWords = kRegisterBytes / kWordBytes;
            rest = __builtin_shufflevector(words, words, 4 % kWords, 5 % kWords, 6 % kWords,
                                           7 % kWords);
            to += 16 / kLaneBytes;
        }
        if ((bytes & 8) != 0) std::memcpy(to, &rest, 8);
        if ((bytes & 4) != 0) to[count & 2] = (count & 2) != 0 ? rest[2] : rest[0];
        return;
    }
    hn::BlendedStore(native(value), first_lanes(FloatTag{}, count), FloatTag{}, to);
}

// Lane i of the result is lane indices[i] of `value`.
CONVOPS_INLINE Vec permute(Vec value, Ints indices) {
    using IntVec = hn::Vec<hn::RebindToSigned<FloatTag>>;
    return as<Vec>(
        hn::TableLookupLanes(native(value), hn::IndicesFromVec(FloatTag{}, as<IntVec>(indices))));
}

// The even, or odd, lanes of `low` followed by those of `high`.
CONVOPS_INLINE Vec even_lanes(Vec low, Vec high) {
    return as<Vec>(hn::ConcatEven(FloatTag{}, native(high), native(low)));
}

CONVOPS_INLINE Vec odd_lanes(Vec low, Vec high) {
    return as<Vec>(hn::ConcatOdd(FloatTag{}, native(high), native(low)));
}

#ifndef CONVOPS_ISA_F64
using ShortTag = hn::Rebind<uint16_t, FloatTag>;
using HalfTag = hn::Rebind<hwy::float16_t, FloatTag>;

// Up to four 16-bit values as one integer, by two accesses that may overlap.
CONVOPS_INLINE uint64_t load_few_shorts(const uint16_t* from, int64_t count) {
    if (count < 2) return count > 0 ? *from : 0;
    return load<uint32_t>(from) | uint64_t{load<uint32_t>(from + count - 2)} << (16 * (count - 2));
}

CONVOPS_INLINE void store_few_shorts(uint64_t values, uint16_t* to, int64_t count) {
    if (count == 1) *to = static_cast<uint16_t>(values);
    if (count < 2) return;
    const uint64_t last = values >> (16 * (count - 2));
    std::memcpy(to, &values, sizeof(uint32_t));
    std::memcpy(to + count - 2, &last, sizeof(uint32_t));
}

using ShortsByFour = uint64_t __attribute__((vector_size(sizeof(Shorts))));

CONVOPS_INLINE Shorts load_n(const uint16_t* from, int64_t count) {
    if constexpr (kMasksShorts) {
        return as<Shorts>(hn::MaskedLoad(first_lanes(ShortTag{}, count), ShortTag{}, from));
    }
    ShortsByFour fours{};
    if (kLanes > 4 && count > 4) {
        fours[0] = load<uint64_t>(from);
        fours[kLanes / 4 - 1] = load_few_shorts(from + 4, count - 4);
    } else {
        fours[0] = load_few_shorts(from, count);
    }
    return as<Shorts>(fours);
}

CONVOPS_INLINE void store_n(Shorts value, uint16_t* to, int64_t count) {
    if constexpr (kMasksShorts) {
        return hn::BlendedStore(as<hn::Vec<ShortTag>>(value), first_lanes(ShortTag{}, count),
                                ShortTag{}, to);
    }
    const auto fours = as<ShortsByFour>(value);
    if (kLanes == 4 || count <= 4) return store_few_shorts(fours[0], to, count);
    store_few_shorts(fours[0], to, 4);
    store_few_shorts(fours[kLanes / 4 - 1], to + 4, count - 4);
}

CONVOPS_INLINE Vec from_half(Shorts bits) {
    return as<Vec>(hn::PromoteTo(FloatTag{}, as<hn::Vec<HalfTag>>(bits)));
}

CONVOPS_INLINE Shorts to_half(Vec value) {
    return as<Shorts>(hn::DemoteTo(HalfTag{}, native(value)));
}

CONVOPS_INLINE Bits widen(Shorts value) {
    return as<Bits>(hn::PromoteTo(hn::RebindToUnsigned<FloatTag>{}, as<hn::Vec<ShortTag>>(value)));
}

// The high 16 bits of each lane of `low`, followed by those of `high`.
CONVOPS_INLINE Bits high_halves(Bits low, Bits high) {
    using Tag = hn::Repartition<uint16_t, FloatTag>;
    return as<Bits>(hn::ConcatOdd(Tag{}, as<hn::Vec<Tag>>(high), as<hn::Vec<Tag>>(low)));
}

// Each lane must fit 16 bits.
CONVOPS_INLINE Shorts narrow(Bits value) {
    return as<Shorts>(hn::DemoteTo(ShortTag{}, as<hn::Vec<hn::RebindToSigned<FloatTag>>>(value)));
}
#endif

}  // namespace convops::cpu::CONVOPS_ISA
