// What the kernels for windows of up to 3x3 share. A tap that is not there reads a row of
// `nothing`: -inf for a maximum, and zero for a sum.
#pragma once

#include "cpu/kernels/args/pool.hpp"
#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <bool kIsMax, int kSide>
struct WindowTaps {
    // A comparison keeps a NaN in the earlier tap. One test finds a NaN in either later one.
    CONVOPS_INLINE static Vec combine(Vec first, Vec second, Vec third) {
        if constexpr (!kIsMax) return kSide == 2 ? first + second : first + second + third;
        if constexpr (kSide == 2) third = second;
        Vec most = second > first ? second : first;
        if constexpr (kSide == 3) most = third > most ? third : most;
        return unless_either_is_nan(most, second, third);
    }

    template <class Tap>
    CONVOPS_INLINE static Vec reduce(Tap tap) {
        return combine(tap(0), tap(1), kSide == 2 ? Vec{} : tap(2));
    }

    CONVOPS_INLINE static bool holds(Range range, int64_t i) {
        return i >= range.begin && i < range.end;
    }

    // The starts of the windows that have all kSide taps along an axis.
    CONVOPS_INLINE static Range whole_windows(const WindowAxis& axis) {
        return {axis.valid.begin, axis.taps == kSide ? axis.valid.end - kSide + 1 : 0};
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
