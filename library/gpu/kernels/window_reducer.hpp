// What pooling makes of a window's taps, for N channels.
#pragma once

#include <limits>

#include "core/base/compensated_sum.hpp"
#include "gpu/kernels/codes.hpp"
#include "gpu/params/pool.hpp"

namespace convops::gpu {

inline constexpr float kLowest = -std::numeric_limits<float>::infinity();

template <class T, int N>
CONVOPS_DEVICE Vector<T, N> filled(T value) {
    Vector<T, N> values;
    CONVOPS_UNROLL
    for (int i = 0; i < N; ++i) values[i] = value;
    return values;
}

// Takes taps in the order of their positions, starting at `first`: -1 for an empty window.
// A neutral tap changes nothing.
template <class T, int N, Reduction kReduction>
struct WindowReducer;

template <class T, int N>
struct WindowReducer<T, N, Reduction::kAverage> {
    CONVOPS_DEVICE WindowReducer(const PoolParams&, int) {}

    CONVOPS_DEVICE static T neutral() { return T{}; }

    CONVOPS_DEVICE void add(const Vector<T, N>& tap, int) {
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) add_compensated(values[i], excess[i], widen(tap[i]));
    }

    Vector<float, N> values{};
    Vector<float, N> excess{};
};

// Works on the stored type, which for 16 bits is two channels to an instruction.
template <class T, int N>
struct WindowReducer<T, N, Reduction::kMax> {
    using Words = WordsOf<Vector<T, N>>;

    CONVOPS_DEVICE WindowReducer(const PoolParams&, int)
        : words(std::bit_cast<Words>(filled<T, N>(neutral()))) {}

    CONVOPS_DEVICE static T neutral() { return from_float<T>(kLowest); }

    CONVOPS_DEVICE void add(const Vector<T, N>& tap, int) {
        const auto other = std::bit_cast<Words>(tap);
        CONVOPS_UNROLL
        for (int i = 0; i < int{sizeof(Words) / 4}; ++i) words[i] = max_word<T>(words[i], other[i]);
    }

    Words words;
};

template <class T, int N>
struct WindowReducer<T, N, Reduction::kMaxWithIndices> {
    CONVOPS_DEVICE WindowReducer(const PoolParams&, int first)
        : values(filled<float, N>(kLowest)), indices(filled<int, N>(first)) {}

    CONVOPS_DEVICE static T neutral() { return from_float<T>(kLowest); }

    CONVOPS_DEVICE void add(const Vector<T, N>& tap, int position) {
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) {
            const float value = widen(tap[i]);
            const bool wins = value > values[i] || value != value;
            values[i] = wins ? value : values[i];
            indices[i] = wins ? position : indices[i];
        }
    }

    Vector<float, N> values;
    Vector<int, N> indices;
};

// Codes are taken as unsigned.
template <int N>
struct CodeReducer {
    CONVOPS_DEVICE CodeReducer(const PoolParams& p, int)
        : flip(CodeReader<uint8_t>(p.requantization.source_dtype, nullptr).flip()) {}

    CONVOPS_DEVICE uint8_t neutral() const { return static_cast<uint8_t>(flip); }

    CONVOPS_DEVICE Codes<N> unsigned_codes(const Vector<uint8_t, N>& tap) const {
        Codes<N> codes{tap[0]};
        if constexpr (N > 1) codes = std::bit_cast<Codes<N>>(tap);
        CONVOPS_UNROLL
        for (int i = 0; i < kWords; ++i) codes[i] ^= flip;
        return codes;
    }

    static constexpr int kWords = (N + 3) / 4;

    uint32_t flip;
};

template <int N>
struct WindowReducer<uint8_t, N, Reduction::kAverage> : CodeReducer<N> {
    using CodeReducer<N>::CodeReducer;

    CONVOPS_DEVICE void add(const Vector<uint8_t, N>& tap, int) {
        const Codes<N> codes = this->unsigned_codes(tap);
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) sums[i] += byte_of(codes, i);
    }

    Vector<uint32_t, N> sums{};
};

// The even and the odd bytes are kept apart, as pairs of 16 bits, which chips can compare at once.
template <int N>
struct WindowReducer<uint8_t, N, Reduction::kMax> : CodeReducer<N> {
    using CodeReducer<N>::CodeReducer;

    CONVOPS_DEVICE void add(const Vector<uint8_t, N>& tap, int) {
        constexpr uint32_t kEvenBytes = 0x00ff00ff;
        const Codes<N> codes = this->unsigned_codes(tap);
        CONVOPS_UNROLL
        for (int i = 0; i < CodeReducer<N>::kWords; ++i) {
            even[i] = max_word<uint16_t>(even[i], codes[i] & kEvenBytes);
            odd[i] = max_word<uint16_t>(odd[i], codes[i] & ~kEvenBytes);
        }
    }

    CONVOPS_DEVICE Codes<N> maxima() const {
        Codes<N> codes;
        CONVOPS_UNROLL
        for (int i = 0; i < CodeReducer<N>::kWords; ++i) codes[i] = (even[i] | odd[i]) ^ this->flip;
        return codes;
    }

    Codes<N> even{};
    Codes<N> odd{};
};

}  // namespace convops::gpu
