// Vectors of bytes, four to a lane. No function touches memory past its `count`.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

inline constexpr int64_t kVectorBytes = sizeof(Bits);

#if defined(__AVX512BW__) && !defined(CONVOPS_PORTABLE_LANES)

CONVOPS_INLINE Bits read_bytes(const uint8_t* from, int64_t count) {
    if (count == kVectorBytes) return load<Bits>(from);
    return as<Bits>(_mm512_maskz_loadu_epi8((uint64_t{1} << count) - 1, from));
}

CONVOPS_INLINE void write_bytes(Bits bytes, uint8_t* to, int64_t count) {
    if (count == kVectorBytes) return _mm512_storeu_si512(to, as<__m512i>(bytes));
    _mm512_mask_storeu_epi8(to, (uint64_t{1} << count) - 1, as<__m512i>(bytes));
}

// These two have one byte to a lane.
CONVOPS_INLINE Bits read_widened(const uint8_t* from, int64_t count) {
    return as<Bits>(_mm512_maskz_cvtepu8_epi32(0xffff, _mm_maskz_loadu_epi8((1U << count) - 1, from)));
}

CONVOPS_INLINE void write_narrowed(Bits lanes, uint8_t* to, int64_t count) {
    _mm512_mask_cvtepi32_storeu_epi8(to, (1U << count) - 1, as<__m512i>(lanes));
}

// The 256 entries are 128 pairs in four registers, which are permuted as 16-bit words.
class ByteTable {
public:
    CONVOPS_INLINE explicit ByteTable(const uint8_t* entries) {
        for (int i = 0; i < 4; ++i) quarters_[i] = _mm512_loadu_si512(entries + i * kVectorBytes);
    }

    CONVOPS_INLINE Bits look_up(Bits bytes) const {
        const auto words = as<Words>(bytes);
        return as<Bits>((entries_of(words) & 0xff) | entries_of(words >> 8) << 8);
    }

private:
    using Words = uint16_t __attribute__((vector_size(kVectorBytes)));

    // Only the low byte of each word counts, here and in the result.
    CONVOPS_INLINE Words entries_of(Words indices) const {
        const auto pair = as<__m512i>(indices >> 1);
        const auto low = as<Words>(_mm512_permutex2var_epi16(quarters_[0], pair, quarters_[1]));
        const auto high = as<Words>(_mm512_permutex2var_epi16(quarters_[2], pair, quarters_[3]));
        const Words pairs = (indices & 0x80) != 0 ? high : low;
        return (indices & 1) != 0 ? pairs >> 8 : pairs;
    }

    __m512i quarters_[4];
};

#else

using Bytes = uint8_t __attribute__((vector_size(kLanes)));

// A whole vector is one move, and a part of one a call.
template <class V>
CONVOPS_INLINE V read_part(const uint8_t* from, int64_t count) {
    if (count == sizeof(V)) return load<V>(from);
    V bytes{};
    std::memcpy(&bytes, from, count);
    return bytes;
}

template <class V>
CONVOPS_INLINE void write_bytes(V bytes, uint8_t* to, int64_t count) {
    if (count == sizeof(V)) {
        std::memcpy(to, &bytes, sizeof bytes);
    } else {
        std::memcpy(to, &bytes, count);
    }
}

CONVOPS_INLINE Bits read_bytes(const uint8_t* from, int64_t count) { return read_part<Bits>(from, count); }

CONVOPS_INLINE Bits read_widened(const uint8_t* from, int64_t count) {
    return widen(__builtin_convertvector(read_part<Bytes>(from, count), Shorts));
}

CONVOPS_INLINE void write_narrowed(Bits lanes, uint8_t* to, int64_t count) {
    write_bytes(__builtin_convertvector(narrow(lanes & 0xff), Bytes), to, count);
}

class ByteTable {
public:
    CONVOPS_INLINE explicit ByteTable(const uint8_t* entries) : entries_(entries) {}

    CONVOPS_INLINE Bits look_up(Bits bytes) const {
#if defined(CONVOPS_PORTABLE_LANES)
        Bits found{};
        for (int i = 0; i < kLanes; ++i) {
            for (int shift = 0; shift < 32; shift += 8) {
                found[i] |= uint32_t{entries_[bytes[i] >> shift & 0xff]} << shift;
            }
        }
        return found;
#elif defined(__x86_64__)
        // A shuffle serves 16 entries. The addition sets the top bit of any other's index, which then
        // gives zero.
        __m256i found{};
        CONVOPS_UNROLL
        for (uint32_t first = 0; first < 256; first += 16) {
            const __m256i part = _mm256_broadcastsi128_si256(load<__m128i>(entries_ + first));
            const auto index = as<__m256i>(bytes ^ (first * 0x01010101));
            found |= _mm256_shuffle_epi8(part, _mm256_adds_epu8(index, _mm256_set1_epi8(0x70)));
        }
        return as<Bits>(found);
#else
        // One instruction serves 64 entries, and leaves the bytes whose index is past them.
        uint8x16_t found{};
        CONVOPS_UNROLL
        for (uint32_t first = 0; first < 256; first += 64) {
            found = vqtbx4q_u8(found, vld1q_u8_x4(entries_ + first),
                               as<uint8x16_t>(bytes ^ (first * 0x01010101)));
        }
        return as<Bits>(found);
#endif
    }

private:
    const uint8_t* entries_;
};

#endif

}  // namespace convops::cpu::CONVOPS_ISA
