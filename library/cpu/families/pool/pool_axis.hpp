// One axis of a pooling operation, seen from its result: in either direction, which positions of
// the source make up a position of the result.
#pragma once

#include "core/problem/problem.hpp"
#include "cpu/data/conv_geometry.hpp"

namespace convops::cpu {

class PoolAxis {
public:
    PoolAxis() = default;

    PoolAxis(const Problem& problem, int index)
        : axis_(problem.axes[index]),
          backward_(problem.writes_x()),
          count_pad_(problem.count_pad),
          fixed_divisor_(problem.divisor == 0 || index == 0 ? problem.divisor : 1) {}

    int64_t source_size() const { return backward_ ? axis_.out : axis_.in; }
    int64_t result_size() const { return backward_ ? axis_.in : axis_.out; }

    // The most that the source advances from one result to the next.
    int64_t advance() const {
        if (axis_.adaptive) return ceil_div(source_size(), result_size());
        return backward_ ? 1 : axis_.stride;
    }

    // Results this far apart have their taps alike, away from the borders.
    int64_t period() const { return backward_ ? std::min(axis_.stride, axis_.in) : 1; }

    // The results that no border affects. A period on, their taps are `advance` on.
    Range interior() const {
        if (axis_.adaptive) return {};
        const auto [begin, end] = axis_.uncropped();
        const Range whole =
            landing_in({begin, end - axis_.extent() + 1}, -axis_.pad, axis_.stride, {0, axis_.out});
        if (!backward_ || whole.empty()) return whole;
        return {(whole.begin - 1) * axis_.stride - axis_.pad + axis_.extent(),
                whole.end * axis_.stride - axis_.pad};
    }

    int64_t max_taps() const { return backward_ ? axis_.most_readers() : axis_.kernel; }

    Range source_of(Range results) const {
        if (!axis_.adaptive) return GeometryAxis(axis_, backward_).source_of(results);
        return {results.begin * source_size() / result_size(),
                ceil_div(results.end * source_size(), result_size())};
    }

    int64_t source_bound(int64_t count) const {
        if (!axis_.adaptive) return GeometryAxis(axis_, backward_).source_bound(count);
        return std::min(source_size(), count * source_size() / result_size() + 2);
    }

    // This axis's factor of the divisor of position o of y. An empty window sums to zero anyway.
    float divisor(int64_t o) const {
        if (fixed_divisor_ != 0) return static_cast<float>(fixed_divisor_);
        const Window window = axis_.window(o);
        return static_cast<float>(
            std::max<int64_t>(count_pad_ ? window.padded_count : window.count, 1));
    }

    // Calls visit(source position) in rising order.
    template <class Visit>
    void for_each_tap(int64_t result, Visit visit) const {
        if (!backward_) {
            const Window window = axis_.window(result);
            for (int64_t i = 0; i < window.count; ++i) visit(window.first + i * window.step);
            return;
        }
        const Range readers = axis_.spanning(result);
        for (int64_t o = readers.begin; o < readers.end; ++o) {
            if (axis_.hits(o, result)) visit(o);
        }
    }

private:
    Axis axis_;
    bool backward_ = false;
    bool count_pad_ = false;
    int64_t fixed_divisor_ = 0;
};

}  // namespace convops::cpu
