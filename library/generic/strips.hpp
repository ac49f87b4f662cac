// For results whose terms cannot be looked up, such as those that indices or offsets send anywhere.
// One item of work is a strip of a plane of x. It goes through all that might land there, in a
// fixed order, so it needs neither atomics nor a workspace.
#pragma once

#include "core/problem/tensor.hpp"

namespace convops::generic {

using namespace core;

inline constexpr int64_t kStripElements = 128;

constexpr int64_t strips_per_plane(const Tensor& x) {
    return ceil_div(x.plane_size(), kStripElements);
}

constexpr int64_t count_strips(const Tensor& x) {
    return x.dims[0] * x.channels() * strips_per_plane(x);
}

template <class Real>
class Strip {
public:
    constexpr Strip(const Tensor& x, int64_t index) : x_(x), plane_(index / strips_per_plane(x)) {
        const int64_t first = index % strips_per_plane(x) * kStripElements;
        positions_ = intersect({first, first + kStripElements}, {0, x.plane_size()});
    }

    // Positions are flat within the plane.
    constexpr Range positions() const { return positions_; }
    constexpr Coord coord(int64_t position) const {
        return x_.coord(plane_ * x_.plane_size() + position);
    }

    // Each starts as zero.
    constexpr Real& operator[](int64_t position) { return values_[position - positions_.begin]; }

    // Calls visit(coordinates, value).
    template <class Visit>
    constexpr void for_each(Visit visit) {
        for (int64_t i = positions_.begin; i < positions_.end; ++i) visit(coord(i), (*this)[i]);
    }

private:
    const Tensor& x_;
    int64_t plane_;
    Range positions_;
    std::array<Real, kStripElements> values_{};
};

}  // namespace convops::generic
