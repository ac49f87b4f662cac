// Looks up each byte of a vector in a table of 256.
#pragma once

#include "cpu/kernels/int8/words.hpp"

namespace convops::cpu::CONVOPS_ISA {

#if defined(__AVX512BW__) && !defined(CONVOPS_PORTABLE_LANES)

// The 256 entries are 128 pairs in four registers, which are permuted as 16-bit words.
class ByteTable {
public:
    CONVOPS_INLINE explicit ByteTable(const uint8_t* entries) {
        for (int64_t i = 0; i < 4; ++i) {
            quarters_[i] = _mm512_loadu_si512(entries + i * kVectorBytes);
        }
    }

    CONVOPS_INLINE Bytes look_up(Bytes bytes) const {
        const auto words = as<Words>(bytes);
        return as<Bytes>((entries_of(words) & 0xff) | entries_of(words >> 8) << 8);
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

class ByteTable {
public:
    CONVOPS_INLINE explicit ByteTable(const uint8_t* entries) : entries_(entries) {}

    CONVOPS_INLINE Bytes look_up(Bytes bytes) const {
#if defined(CONVOPS_PORTABLE_LANES)
        Bytes found{};
        for (int i = 0; i < kVectorBytes; ++i) found[i] = entries_[bytes[i]];
        return found;
#elif defined(__x86_64__)
        // A shuffle serves 16 entries. The addition sets the top bit of any other's index, which
        // then gives zero.
        __m256i found{};
        CONVOPS_UNROLL
        for (uint32_t first = 0; first < 256; first += 16) {
            const __m256i part = _mm256_broadcastsi128_si256(load<__m128i>(entries_ + first));
            const auto index = as<__m256i>(bytes ^ splat_byte(first));
            found |= _mm256_shuffle_epi8(part, _mm256_adds_epu8(index, _mm256_set1_epi8(0x70)));
        }
        return as<Bytes>(found);
#else
        // One instruction serves 64 entries, and leaves the bytes whose index is past them.
        uint8x16_t found{};
        CONVOPS_UNROLL
        for (uint32_t first = 0; first < 256; first += 64) {
            found = vqtbx4q_u8(found, vld1q_u8_x4(entries_ + first),
                               as<uint8x16_t>(bytes ^ splat_byte(first)));
        }
        return as<Bytes>(found);
#endif
    }

private:
    const uint8_t* entries_;
};

#endif

}  // namespace convops::cpu::CONVOPS_ISA
