// Ways to turn one flat index into the positions of nested loops.
#pragma once

#include <array>

#include "gpu/params/divisor.hpp"
#include "gpu/params/kernel.hpp"

namespace convops::gpu {

// Numbers the points of a stack of boxes, row by row.
struct Raster {
    struct Point {
        int outer;
        int d;
        int h;
        int w;
    };

    Raster() = default;

    // An empty box has no point to ask for.
    Raster(int64_t d, int64_t h, int64_t w)
        : depth(std::max<int64_t>(d, 1)),
          height(std::max<int64_t>(h, 1)),
          width(std::max<int64_t>(w, 1)) {}

    constexpr Point point(int index) const {
        const auto row = width.split(index);
        const auto plane = height.split(row.quotient);
        const auto box = depth.split(plane.quotient);
        return {box.quotient, box.remainder, plane.remainder, row.remainder};
    }

    Divisor depth;
    Divisor height;
    Divisor width;
};

// Up to six loops in any order, outermost first.
struct Loops {
    static constexpr int kDepth = 6;
    using Positions = std::array<int, kDepth>;
    using Steps = std::array<int64_t, kDepth>;

    constexpr Positions positions(int index) const {
        Positions at{};
        for (int loop = kDepth - 1; loop >= 0; --loop) {
            const auto split = sizes[loop].split(index);
            at[loop] = split.remainder;
            index = split.quotient;
        }
        return at;
    }

    static constexpr int64_t offset(const Positions& at, const Steps& steps) {
        int64_t sum = 0;
        for (int loop = 0; loop < kDepth; ++loop) sum += at[loop] * steps[loop];
        return sum;
    }

    std::array<Divisor, kDepth> sizes;
    int count = 0;
};

}  // namespace convops::gpu
