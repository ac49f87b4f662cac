// How a result is cut into the boxes that tasks compute.
#pragma once

#include <numeric>

#include "cpu/data/view.hpp"

namespace convops::cpu {

// The fewest parts, from `parts` up, with which `threads` take equal shares of `copies` of each.
constexpr int64_t balanced_parts(int64_t parts, int64_t copies, int64_t threads) {
    return round_up(parts, threads / std::gcd(threads, copies));
}

// A space cut into boxes of nearly equal sizes.
class Tiling {
public:
    Tiling() = default;

    // Boxes of at most `pixels` pixels, made of whole rows, planes and images where those fit.
    Tiling(const Coord& dims, int64_t pixels) : dims_(dims) {
        largest_[kC] = dims[kC];
        for (const Dim dim : {kW, kH, kD, kN}) {
            split(dim, ceil_div(dims[dim], std::max<int64_t>(pixels, 1)));
            pixels /= dims[dim];
        }
    }

    void split(Dim dim, int64_t parts) {
        parts_[dim] = std::min(parts, dims_[dim]);
        largest_[dim] = ceil_div(dims_[dim], parts_[dim]);
    }

    // Cuts a little finer, if that lets `threads` take equal shares of `copies` of each box.
    void balance(int64_t threads, int64_t copies = 1) {
        for (const Dim dim : {kN, kD, kH, kW}) {
            if (count() * copies >= kManyTasks * threads) return;
            if (largest_[dim] == 1) continue;
            const int64_t others = count() / parts_[dim] * copies;
            split(dim, balanced_parts(parts_[dim], others, threads));
            if (count() * copies % threads == 0) return;
        }
    }

    int64_t count() const { return parts_[kN] * parts_[kC] * parts_[kD] * parts_[kH] * parts_[kW]; }
    int64_t parts(Dim dim) const { return parts_[dim]; }
    const Coord& largest() const { return largest_; }

    Box box(int64_t index) const {
        Box box;
        for (const Dim dim : {kW, kH, kD, kC, kN}) {
            if (parts_[dim] == 1) {
                box[dim] = {0, dims_[dim]};
                continue;
            }
            box[dim] = even_share(dims_[dim], parts_[dim], index % parts_[dim]);
            index /= parts_[dim];
        }
        return box;
    }

private:
    static constexpr int64_t kManyTasks = 16;  // per thread: one more or less hardly matters

    Coord dims_{};
    Coord parts_{1, 1, 1, 1, 1};
    Coord largest_{};
};

}  // namespace convops::cpu
