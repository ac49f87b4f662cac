// 8-bit codes, four to a register.
#pragma once

#include "gpu/params/requantization.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

inline constexpr uint32_t kEachByte = 0x01010101;

// Fewer than four lie at the low end of one word.
template <int N>
using Codes = Vector<uint32_t, (N + 3) / 4>;

template <int N>
using PackedCodes =
    std::conditional_t<N == 1, uint8_t, std::conditional_t<N == 2, uint16_t, Codes<N>>>;

template <int N>
CONVOPS_DEVICE Codes<N> load_codes(const void* source) {
    return {load_global<PackedCodes<N>>(source)};
}

template <int N>
CONVOPS_DEVICE void store_codes(void* target, const Codes<N>& codes) {
    if constexpr (N < 4) {
        store_global(target, static_cast<PackedCodes<N>>(codes[0]));
    } else {
        store_global(target, codes);
    }
}

template <int kWords>
constexpr uint32_t byte_of(const Vector<uint32_t, kWords>& codes, int i) {
    return codes[i / 4] >> i % 4 * 8 & 0xff;
}

// Takes codes of either sign as T. Flipping the top bits of the codes and of their zero point keeps
// their differences, and their order.
template <class T>
class CodeReader {
public:
    // With no zero point, it is taken to be code 0.
    CONVOPS_DEVICE CodeReader(DType dtype, const void* zero_point)
        : flip_(dtype == kDTypeOf<T> ? 0 : 0x80 * kEachByte),
          padding_(zero_point ? *static_cast<const uint8_t*>(zero_point) * kEachByte : 0) {}

    CONVOPS_DEVICE explicit CodeReader(const Requantization& source)
        : CodeReader(source.source_dtype, source.buffers.input_zero_point) {}

    // What turns a word as it is stored into T, and back. As a stored word, it is uint8_t's zeros.
    CONVOPS_DEVICE uint32_t flip() const { return flip_; }

    // A stored word of zero points.
    CONVOPS_DEVICE uint32_t padding() const { return padding_; }

    CONVOPS_DEVICE int32_t zero_point() const { return static_cast<T>(padding_ ^ flip_); }

    // Each code less the zero point. A byte becomes the low end of 2^23, which needs no conversion.
    template <int N>
    CONVOPS_DEVICE Vector<float, N> differences(Codes<N> stored) const {
        static_assert(std::is_unsigned_v<T>, "the bytes are taken as they are");
        constexpr uint32_t kPower = 0x4b000000;
        const auto origin = std::bit_cast<float>(kPower | zero_point());
        CONVOPS_UNROLL
        for (int i = 0; i < (N + 3) / 4; ++i) stored[i] ^= flip_;
        Vector<float, N> values;
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) {
            values[i] = std::bit_cast<float>(kPower | byte_of(stored, i)) - origin;
        }
        return values;
    }

private:
    uint32_t flip_;
    uint32_t padding_;
};

}  // namespace convops::gpu
