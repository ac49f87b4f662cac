// Transposition in registers: of a square, and between planes and a few interleaved channels.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Lane i of the result is lane pick(i) of `low` followed by `high`.
template <auto kPick, int... kLane>
CONVOPS_INLINE Vec shuffle(Vec low, Vec high, std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(low, high, kPick(kLane)...);
}

// Within each four lanes: every other lane of `low` from kFirst, then the same of `high`.
template <int kFirst>
constexpr int alternate_in_fours(int i) {
    return i / 4 * 4 + i % 2 * 2 + kFirst + (i & 2) / 2 * kLanes;
}

// Runs of kRun lanes, from `low` and `high` by turns: their even runs, or their odd ones.
template <int kRun, int kFirst>
constexpr int alternate_runs(int i) {
    return (i & ~kRun) + kFirst * kRun + (i & kRun) / kRun * kLanes;
}

// First each 4x4 square of f32, whose shuffles stay within 128 bits and are cheap. Then whole
// squares.
template <int kRun = 1>
CONVOPS_INLINE void transpose(Vec (&square)[kLanes]) {
    constexpr std::make_integer_sequence<int, kLanes> kAll;
    constexpr bool kIsWithinFours = kRun < 4 && kLaneBytes == 4;
    constexpr auto kEven = kIsWithinFours ? alternate_in_fours<0> : alternate_runs<kRun, 0>;
    constexpr auto kOdd = kIsWithinFours ? alternate_in_fours<1> : alternate_runs<kRun, 1>;
    CONVOPS_UNROLL
    for (int i = 0; i < kLanes; ++i) {
        if ((i & kRun) != 0) continue;
        const Vec low = square[i];
        square[i] = shuffle<kEven>(low, square[i + kRun], kAll);
        square[i + kRun] = shuffle<kOdd>(low, square[i + kRun], kAll);
    }
    if constexpr (2 * kRun < kLanes) transpose<2 * kRun>(square);
}

// Channel `channel` of the kLanes pixels that `pixels` holds one after another.
template <int kPitch>
CONVOPS_INLINE Vec pick_channel(const Vec (&pixels)[kPitch], int channel) {
    const Ints places = lane_numbers() * kPitch + channel;
    const Ints lanes = places & (kLanes - 1);
    Vec plane = permute(pixels[0], lanes);
    CONVOPS_UNROLL
    for (int i = 1; i < kPitch; ++i) {
        plane = places >= i * kLanes ? permute(pixels[i], lanes) : plane;
    }
    return plane;
}

// Vector `index` of the kLanes pixels whose channels are in `planes`, one pixel after another.
template <int kPitch>
CONVOPS_INLINE Vec interleave(const Vec (&planes)[kPitch], int index) {
    const Ints places = lane_numbers() + index * kLanes;
    Vec pixels = permute(planes[0], places / kPitch);
    CONVOPS_UNROLL
    for (int i = 1; i < kPitch; ++i) {
        pixels = places % kPitch == i ? permute(planes[i], places / kPitch) : pixels;
    }
    return pixels;
}

}  // namespace convops::cpu::CONVOPS_ISA
