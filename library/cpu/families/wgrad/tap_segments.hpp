// For the weight gradient's matrix products: the runs of pixels that one tap sums over.
#pragma once

#include "core/problem/problem.hpp"
#include "cpu/data/view.hpp"
#include "cpu/kernels/args/conv.hpp"

namespace convops::cpu {

// Lists the rows of `pixels` for which the tap is within `held`, the part of x that is staged, and
// joins those that follow on. Offsets are those of y, then of x, at each box's first channel.
inline int64_t list_tap_segments(const std::array<Axis, 3>& axes, const Coord& tap, const View& y,
                                 const Box& pixels, const View& x, const Box& held,
                                 Segment* segments) {
    Box reached = pixels;
    Coord shift{};
    for (int a = 0; a < 3; ++a) {
        shift[kD + a] = tap[kD + a] * axes[a].dilation - axes[a].pad;
        reached[kD + a] = landing_in(held[kD + a], shift[kD + a], axes[a].stride, pixels[kD + a]);
    }
    if (reached[kW].empty()) return 0;

    const int64_t x_step = axes[2].stride * x.strides[kW];
    int64_t count = 0;
    for_each_row(reached, [&](const Coord& at) {
        Coord in_x{at[kN], held[kC].begin};
        for (int a = 0; a < 3; ++a) in_x[kD + a] = at[kD + a] * axes[a].stride + shift[kD + a];
        const Segment next{y.offset(at), x.offset(in_x), reached[kW].size()};
        Segment* last = count > 0 ? &segments[count - 1] : nullptr;
        if (last && next.a_offset == last->a_offset + last->depth * y.strides[kW] &&
            next.b_offset == last->b_offset + last->depth * x_step) {
            last->depth += next.depth;
        } else {
            segments[count++] = next;
        }
    });
    return count;
}

}  // namespace convops::cpu
