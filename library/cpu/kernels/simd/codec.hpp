// Vectors of reals to and from the elements of each dtype.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Reads and writes up to a vector of adjacent elements.
template <DType kDtype>
struct Codec;

template <>
struct Codec<kRealDtype> {
    using Element = Real;

    CONVOPS_INLINE static Vec decode(Vec elements) { return elements; }
    CONVOPS_INLINE static Vec encode(Vec value) { return value; }

    CONVOPS_INLINE static Vec read(const Real* from, int64_t count) {
        return count == kLanes ? load(from) : load_n(from, count);
    }

    CONVOPS_INLINE static void write(Vec value, Real* to, int64_t count) {
        store_or_add(value, to, count, false);
    }
};

#ifdef CONVOPS_ISA_F64
template <>
struct Codec<DType::kI64> {
    using Element = int64_t;

    CONVOPS_INLINE static Vec read(const int64_t* from, int64_t count) {
        return count == kLanes ? load(from) : as<Vec>(load_lanes<Ints>(from, count));
    }

    CONVOPS_INLINE static void write(Vec value, int64_t* to, int64_t count) {
        if (count < kLanes) return store_lanes(as<Ints>(value), to, count);
        std::memcpy(to, &value, sizeof value);
    }
};
#else
template <DType kDtype>
    requires(kDtype == DType::kF16 || kDtype == DType::kBF16)
struct Codec<kDtype> {
    using Element = uint16_t;

    CONVOPS_INLINE static Vec decode(Shorts bits) {
        if constexpr (kDtype == DType::kF16) return from_half(bits);
#if defined(CONVOPS_HAS_BF16_SHUFFLES) || defined(CONVOPS_HAS_WIDENING_SHIFTS)
        return widen_bfloat16(bits);
#else
        return as<Vec>(widen(bits) << 16);
#endif
    }

    CONVOPS_INLINE static Shorts encode(Vec value) {
        return kDtype == DType::kF16 ? to_half(value) : to_bfloat16(value);
    }

    CONVOPS_INLINE static Vec read(const uint16_t* from, int64_t count) {
        return decode(count == kLanes ? load<Shorts>(from) : load_n(from, count));
    }

    CONVOPS_INLINE static void write(Vec value, uint16_t* to, int64_t count) {
        const Shorts bits = encode(value);
        if (count < kLanes) return store_n(bits, to, count);
        std::memcpy(to, &bits, sizeof bits);
    }

    // Neither may be NaN.
    CONVOPS_INLINE static Bits round_two(Vec first, Vec second) {
        return high_halves(rounded_to_high_half(first), rounded_to_high_half(second));
    }

    // To nearest even, unless it is NaN.
    CONVOPS_INLINE static Bits rounded_to_high_half(Vec value) {
        return as<Bits>(value) + 0x7fff + (as<Bits>(value) << 15 >> 31);
    }

    CONVOPS_INLINE static Shorts to_bfloat16(Vec value) {
#if defined(CONVOPS_ISA_BF16) && !defined(CONVOPS_PORTABLE_LANES)
        return round_to_bfloat16(value);
#else
        const Bits quiet = as<Bits>(value) | 0x400000;
        return narrow((is_nan(value) ? quiet : rounded_to_high_half(value)) >> 16);
#endif
    }
};

using BytePerLane = uint8_t __attribute__((vector_size(kLanes)));

// Only the stages read and write these.
template <DType kDtype>
    requires(is_fp8(kDtype))
struct Codec<kDtype> {
    using Element = uint8_t;
    using Format = std::conditional_t<kDtype == DType::kF8E4M3, F8E4M3, F8E5M2>;

    CONVOPS_INLINE static Vec read(const uint8_t* from, int64_t count) {
        const auto bytes =
            count == kLanes ? load<BytePerLane>(from) : load_lanes<BytePerLane>(from, count);
        const Shorts bits = to_half_bits<Format>(__builtin_convertvector(bytes, Shorts));
        return from_half(bits) * kHalfBitsScale<Format>;
    }

    CONVOPS_INLINE static void write(Vec value, uint8_t* to, int64_t count) {
        const Shorts bits = narrow(as<Bits>(to_saturated_bits<Format, Ints>(value)));
        const auto bytes = __builtin_convertvector(bits, BytePerLane);
        if (count < kLanes) return store_lanes(bytes, to, count);
        std::memcpy(to, &bytes, sizeof bytes);
    }
};

// Only weights are read as this, on their way to a panel.
template <>
struct Codec<DType::kS8> {
    using Element = int8_t;
    using Codes = int8_t __attribute__((vector_size(kLanes)));

    CONVOPS_INLINE static Vec read(const int8_t* from, int64_t count) {
        const auto codes = count == kLanes ? load<Codes>(from) : load_lanes<Codes>(from, count);
        return __builtin_convertvector(__builtin_convertvector(codes, Ints), Vec);
    }
};

// Any 16-bit values, as bits that are only moved.
template <>
struct Codec<DType::kS16> {
    using Element = uint16_t;

    CONVOPS_INLINE static Vec read(const uint16_t* from, int64_t count) {
        return as<Vec>(widen(count == kLanes ? load<Shorts>(from) : load_n(from, count)));
    }

    CONVOPS_INLINE static void write(Vec value, uint16_t* to, int64_t count) {
        const Shorts bits = narrow(as<Bits>(value));
        if (count < kLanes) return store_n(bits, to, count);
        std::memcpy(to, &bits, sizeof bits);
    }
};

template <>
struct Codec<DType::kI64> {
    using Element = int64_t;
    using Longs = int64_t __attribute__((vector_size(8 * kLanes)));

    // What does not fit 32 bits reads as a negative index, which no tap has.
    CONVOPS_INLINE static Vec read(const int64_t* from, int64_t count) {
        if (count < kLanes) {
            Ints value{};
            for (int i = 0; i < count; ++i) {
                value[i] = from[i] >> 32 == 0 ? static_cast<int32_t>(from[i]) : -1;
            }
            return as<Vec>(value);
        }
        static_assert(std::endian::native == std::endian::little);
        const Vec first = load(from);
        const Vec second = load(from + kLanes / 2);
        return as<Vec>(as<Ints>(even_lanes(first, second)) |
                       (as<Ints>(odd_lanes(first, second)) != 0));
    }

    CONVOPS_INLINE static void write(Vec value, int64_t* to, int64_t count) {
        if (count < kLanes) return store_lanes(as<Ints>(value), to, count);
        const Longs wide = __builtin_convertvector(as<Ints>(value), Longs);
        std::memcpy(to, &wide, sizeof wide);
    }
};
#endif

template <class To>
inline constexpr bool kRoundsInSoftware =
    std::is_same_v<To, Codec<DType::kBF16>> && kNativeDtype != DType::kBF16;

// Writes whole vectors through a Codec. Rounding to bf16 in software is cheaper for two at a time,
// which share the test for NaN and the narrowing.
template <class To>
class PairedWriter {
public:
    using Element = typename To::Element;

    CONVOPS_INLINE void write(Vec value, Element* to) {
        if constexpr (!kRoundsInSoftware<To>) {
            To::write(value, to, kLanes);
        } else if (!is_holding_) {
            held_ = value;
            held_to_ = to;
            is_holding_ = true;
        } else if (all_lanes(~as<Ints>(unless_either_is_nan(Vec{}, held_, value)))) [[likely]] {
            const Bits both = To::round_two(held_, value);
            std::memcpy(held_to_, &both, sizeof(Shorts));
            std::memcpy(to, reinterpret_cast<const Shorts*>(&both) + 1, sizeof(Shorts));
            is_holding_ = false;
        } else {
            flush();
            To::write(value, to, kLanes);
        }
    }

    CONVOPS_INLINE void flush() {
        if (is_holding_) To::write(held_, held_to_, kLanes);
        is_holding_ = false;
    }

private:
    Vec held_{};
    Element* held_to_ = nullptr;
    bool is_holding_ = false;
};

// Masks cost nothing on AVX-512, so there a kernel's last vector of channels always has one.
inline constexpr bool kMasksTails = kMasksFloats && kRegisterBytes == 64;

// A vector of channels, of which `count` are wanted. Without masks, the rest must be readable.
template <DType kDtype>
CONVOPS_INLINE Vec read_channels(const typename Codec<kDtype>::Element* from, int64_t count) {
    if constexpr (kMasksTails) return Codec<kDtype>::decode(load_n(from, count));
    return Codec<kDtype>::read(from, kLanes);
}

// Calls visit.operator()<dtype>(), for a dtype that must be one of those listed.
template <DType kFirst, DType... kRest, class Visit>
CONVOPS_INLINE void with_dtype(DType dtype, Visit visit) {
    if (dtype == kFirst) return visit.template operator()<kFirst>();
    if constexpr (sizeof...(kRest) == 0) {
        __builtin_trap();
    } else {
        with_dtype<kRest...>(dtype, visit);
    }
}

// The same for the floats that micro-kernels read and write, and for any more that are listed.
template <DType... kMore, class Visit>
CONVOPS_INLINE void with_float_dtype(DType dtype, Visit visit) {
    if constexpr (kRealDtype == DType::kF64) {
        with_dtype<DType::kF64, kMore...>(dtype, visit);
    } else {
        with_dtype<DType::kF32, DType::kF16, DType::kBF16, kMore...>(dtype, visit);
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
