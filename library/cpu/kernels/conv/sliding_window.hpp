// What the depthwise kernels share. For the usual widths and strides, the taps of a row stay in
// registers and the window slides: each source vector is loaded once, and feeds every pixel that it
// reaches. Columns on padding are skipped.
#pragma once

#include "cpu/kernels/args/conv.hpp"
#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Which of a tile's kColumns are on padding. Unless all are checked, only the first and last few
// can be, which covers the padding that keeps an image's size.
template <int kTaps, int kColumns, bool kChecked>
class PaddedColumns {
public:
    CONVOPS_INLINE explicit PaddedColumns(Range valid)
        : valid_(valid), bits_(kChecked ? bits_below(valid.end) & ~bits_below(valid.begin) : 0) {}

    CONVOPS_INLINE bool contains(int i) const {
        if constexpr (kChecked) return (bits_ >> i & 1) == 0;
        return (i < kTaps / 2 && i < valid_.begin) ||
               (i >= kColumns - kTaps / 2 && i >= valid_.end);
    }

private:
    static_assert(kColumns < 64);

    CONVOPS_INLINE static uint64_t bits_below(int64_t column) {
        return (uint64_t{1} << std::clamp<int64_t>(column, 0, kColumns)) - 1;
    }

    Range valid_;
    uint64_t bits_;  // of the valid columns, so that each takes one test
};

// Calls visit.operator()<taps, stride>(). No taps stands for any number of adjacent ones, and no
// stride for a window that does not slide.
template <class Visit>
CONVOPS_INLINE void with_window(const DepthwiseColumns& columns, Visit visit) {
    const auto is = [&](int64_t taps, int64_t stride) {
        return columns.taps == taps && columns.stride == stride && columns.dilation == 1;
    };
    if (is(1, 1)) return visit.template operator()<1, 1>();
    if (is(2, 1)) return visit.template operator()<2, 1>();
    if (is(3, 1)) return visit.template operator()<3, 1>();
    if (is(3, 2)) return visit.template operator()<3, 2>();
    if (is(5, 1)) return visit.template operator()<5, 1>();
    if (is(5, 2)) return visit.template operator()<5, 2>();
    if (is(7, 1)) return visit.template operator()<7, 1>();
    if (is(7, 2)) return visit.template operator()<7, 2>();
    if (is(columns.taps, 1)) return visit.template operator()<0, 1>();
    if (is(columns.taps, 2)) return visit.template operator()<0, 2>();
    visit.template operator()<0, 0>();
}

// Cuts any number of taps into runs of 7, 3 and 1, each of which slides as a window of its own.
// Calls visit.operator()<run>(first tap) for those that a tile of `reach` columns has off padding.
template <class Visit>
CONVOPS_INLINE void for_each_tap_run(int64_t taps, int64_t reach, Range valid, Visit visit) {
    int64_t tap = valid.begin > reach - 1 ? valid.begin - (reach - 1) : 0;
    const int64_t end = valid.end < taps ? valid.end : taps;
    for (; tap + 7 <= end; tap += 7) visit.template operator()<7>(tap);
    for (; tap + 3 <= end; tap += 3) visit.template operator()<3>(tap);
    for (; tap < end; ++tap) visit.template operator()<1>(tap);
}

// Calls visit.operator()<checked>(first pixel, valid) for each tile of a row, where `valid` counts
// from the tile's first column.
template <int kPixels, int kTaps, int kStride, class Visit>
CONVOPS_INLINE void for_each_tile(const DepthwiseColumns& columns, Visit visit) {
    // Runs of taps do so much for each check that a second copy of their code would not pay.
    constexpr bool kAlwaysChecked = kTaps == 0 && kStride != 0;
    const int64_t reach =
        (kPixels - 1) * columns.stride + (columns.taps - 1) * columns.dilation + 1;
    for (int64_t p = 0; p < columns.pixels; p += kPixels) {
        const int64_t column = columns.first_column + p * columns.stride;
        const Range valid{columns.valid.begin - column, columns.valid.end - column};
        if (valid.begin <= kTaps / 2 && valid.end >= reach - kTaps / 2 &&
            p + kPixels <= columns.pixels) {
            visit.template operator()<kAlwaysChecked>(p, valid);
        } else {
            visit.template operator()<true>(p, valid);
        }
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
