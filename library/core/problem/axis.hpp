// One spatial axis of a canonical problem: where the windows of y lie in x.
#pragma once

#include "core/base/integers.hpp"

namespace convops::core {

// The positions in x that one position of y covers: first + i * step for i in [0, count).
struct Window {
    int64_t first = 0;
    int64_t count = 0;
    int64_t step = 1;
    int64_t padded_count = 0;  // with the taps on declared padding
};

// Tap t of position o in y lies at o * stride - pad + t * dilation in x.
struct Axis {
    int64_t in = 1;
    int64_t out = 1;
    int64_t kernel = 1;  // for adaptive windows, a bound on their size
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad = 0;
    // The end padding that changes a result: no more than windows reach, and none where it only
    // stands for missing taps. Negative padding crops. For how far windows reach, see overhang().
    int64_t pad_end = 0;
    bool adaptive = false;  // set only where no kernel and stride describe the windows

    constexpr int64_t extent() const { return (kernel - 1) * dilation + 1; }
    constexpr int64_t origin(int64_t o) const { return o * stride - pad; }
    constexpr int64_t overhang() const { return origin(out - 1) + extent() - in; }
    constexpr Range uncropped() const { return {0, pad_end < 0 ? in + pad_end : in}; }

    // The taps of position o that are not on padding.
    constexpr Range taps(int64_t o) const {
        return landing_in(uncropped(), origin(o), dilation, {0, kernel});
    }

    constexpr Window window(int64_t o) const {
        if (adaptive) {
            const int64_t first = o * in / out;
            const int64_t count = ceil_div((o + 1) * in, out) - first;
            return {first, count, 1, count};
        }
        const Range inside = taps(o);
        const Range padded = landing_in({-pad, in + pad_end}, origin(o), dilation, {0, kernel});
        return {origin(o) + inside.begin * dilation, inside.size(), dilation, padded.size()};
    }

    // The positions of y whose windows span position i of x. With dilation, some step over it.
    constexpr Range spanning(int64_t i) const {
        if (adaptive) return {i * out / in, ceil_div((i + 1) * out, in)};
        if (!uncropped().contains(i)) return {};
        return landing_in({i - extent() + 1, i + 1}, -pad, stride, {0, out});
    }

    // A bound on the number of windows that have a tap on one position of x.
    constexpr int64_t most_readers() const {
        if (adaptive) return ceil_div(out, in) + 1;
        return std::min({out, kernel, ceil_div(extent(), stride)});
    }

    // Whether the window of o, which spans i, has a tap on it.
    constexpr bool hits(int64_t o, int64_t i) const {
        return dilation == 1 || (i - origin(o)) % dilation == 0;
    }

    bool operator==(const Axis&) const = default;
};

}  // namespace convops::core
