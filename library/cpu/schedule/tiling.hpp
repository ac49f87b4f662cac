// Pixels cut into boxes of nearly equal sizes.
#pragma once

#include "cpu/data/view.hpp"

namespace convops::cpu {

// Share `index` of `parts`, of an extent that may be cut only at multiples of `grain`.
constexpr Range grained_share(int64_t extent, int64_t grain, int64_t parts, int64_t index) {
    if (parts == 1) return {0, extent};
    const Range grains = even_share(ceil_div(extent, grain), parts, index);
    return {grains.begin * grain, std::min(grains.end * grain, extent)};
}

class Tiling {
public:
    Tiling() = default;

    // Boxes of about `pixels` pixels at most, made of whole rows, planes and images where those
    // fit. Rows are cut at multiples of `row_grain`.
    Tiling(const Coord& dims, int64_t pixels, int64_t row_grain = 1)
        : dims_(dims), largest_(dims), row_grain_(row_grain) {
        for (const Dim dim : {kW, kH, kD, kN}) {
            if (dims[dim] > std::max<int64_t>(pixels, 1)) {
                cut(dim, ceil_div(dims[dim], std::max<int64_t>(pixels, 1)));
            }
            pixels /= dims[dim];
        }
    }

    // The finest tiling of at most `boxes` boxes that cuts outer dimensions before inner ones.
    Tiling refined(int64_t boxes) const {
        Tiling finer = *this;
        for (const Dim dim : {kN, kD, kH, kW}) {
            if (finer.largest_[dim] == 1) continue;
            const int64_t parts = boxes / (finer.count() / finer.parts_[dim]);
            if (parts > finer.parts_[dim]) finer.cut(dim, parts);
        }
        return finer;
    }

    int64_t count() const { return pixel_count(parts_); }
    const Coord& largest() const { return largest_; }

    // It spans all the channels.
    Box box(int64_t index) const {
        Box box = Box::whole(dims_);
        for (const Dim dim : {kW, kH, kD, kN}) {
            if (parts_[dim] == 1) continue;
            box[dim] = grained_share(dims_[dim], grain(dim), parts_[dim], index % parts_[dim]);
            index /= parts_[dim];
        }
        return box;
    }

private:
    int64_t grain(Dim dim) const { return dim == kW ? row_grain_ : 1; }

    void cut(Dim dim, int64_t parts) {
        parts_[dim] = std::min(parts, ceil_div(dims_[dim], grain(dim)));
        largest_[dim] = grained_share(dims_[dim], grain(dim), parts_[dim], 0).size();
    }

    Coord dims_{};
    Coord parts_{1, 1, 1, 1, 1};
    Coord largest_{};
    int64_t row_grain_ = 1;
};

}  // namespace convops::cpu
