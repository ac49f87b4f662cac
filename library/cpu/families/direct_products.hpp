// The work of direct sums, which the fast algorithms compare their own with.
#pragma once

#include "core/problem/problem.hpp"
#include "cpu/model/cost.hpp"

namespace convops::cpu {

// The multiplications for one pair of channels, without those on padding.
inline double direct_products(const Problem& problem) {
    double products = real(problem.batch());
    for (const Axis& axis : problem.axes) {
        int64_t landed = 0;
        for (int64_t tap = 0; tap < axis.kernel; ++tap) {
            landed +=
                landing_in({0, axis.in}, tap * axis.dilation - axis.pad, axis.stride, {0, axis.out})
                    .size();
        }
        products *= real(landed);
    }
    return products;
}

}  // namespace convops::cpu
