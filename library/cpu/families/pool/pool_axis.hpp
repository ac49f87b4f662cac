// One axis of a pooling operation, seen from its result: in either direction, which positions of
// the source make up a position of the result.
#pragma once

#include <vector>

#include "core/problem/problem.hpp"
#include "cpu/data/conv_geometry.hpp"
#include "cpu/schedule/partition.hpp"

namespace convops::cpu {

// Results whose taps are alike. Each has those of the one before, `advance` positions on.
struct TapRun {
    int64_t first;
    int64_t count;
    int64_t source;  // the first result's first tap
    int64_t advance;
    int64_t taps;
    double divisor;
};

// All the results of an axis. Windows of 3 with a padding of 1 make three runs: one result with 2
// taps, all the inner ones with 3, and another with 2.
struct AxisRuns {
    Dim dim;
    int64_t size;
    int64_t spacing;  // from one result of a run to the next. Where it is 1, the runs are in order
    int64_t tap_step;
    std::vector<TapRun> runs{};
};

class PoolAxis {
public:
    PoolAxis(const Problem& problem, int index)
        : axis_(problem.axes[index]),
          dim_(static_cast<Dim>(kD + index)),
          backward_(problem.writes_x()),
          count_pad_(problem.count_pad),
          fixed_divisor_(
              problem.is_max_pool() || (problem.divisor != 0 && index < 2) ? 1 : problem.divisor) {}

    int64_t source_size() const { return backward_ ? axis_.out : axis_.in; }
    int64_t result_size() const { return backward_ ? axis_.in : axis_.out; }
    Range source_of(Range results) const;
    int64_t source_bound(int64_t count) const;

    // The results that share taps with the first one past a cut.
    int64_t halo() const { return (axis_.most_readers() - 1) * (backward_ ? axis_.stride : 1); }

    // This axis's factor of the divisor of position o of y. The width carries a fixed divisor.
    double divisor(int64_t o) const;
    bool has_one_divisor() const;

    // Backward, they divide only if there is one divisor. Otherwise, division_runs come first.
    AxisRuns runs() const;
    AxisRuns division_runs() const;

    // A bound on the steps that listing the runs takes.
    int64_t listing_steps() const;

private:
    Range whole_windows() const;
    Range interior() const;
    int64_t period() const;
    TapRun readers_of(int64_t position, int64_t tap_step) const;

    Axis axis_;
    Dim dim_;
    bool backward_;
    bool count_pad_;
    int64_t fixed_divisor_;
};

// Whether a pooling has one window, which is the whole plane.
inline bool is_global(const Problem& problem) {
    return std::ranges::all_of(problem.axes, [](const Axis& axis) {
        return axis == Axis{.in = axis.in, .kernel = axis.in};
    });
}

// The part of the source that a box of results reads, and a bound on its sizes.
Box pooled_by(const Problem& problem, Box results);
Coord pooled_bound(const Problem& problem, Coord sizes);

// Boxes of about `fitting` results, or of `least` pixels where a cut has a wide halo. They take as
// much as they can of what is contiguous in x: channels, or planes.
Work pooling_work(const Problem& problem, Dim lanes, int64_t fitting, int64_t least, double cycles);

}  // namespace convops::cpu
