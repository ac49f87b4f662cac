// Walks boxes of results as phases, in either data direction, and finds the source that they read.
#pragma once

#include "core/problem/axis_phase.hpp"
#include "cpu/data/view.hpp"

namespace convops::cpu {

class GeometryAxis {
public:
    GeometryAxis() = default;
    GeometryAxis(const Axis& axis, bool backward) : axis_(axis), backward_(backward) {}

    const Axis& axis() const { return axis_; }
    int64_t source_size() const { return backward_ ? axis_.out : axis_.in; }
    int64_t result_size() const { return backward_ ? axis_.in : axis_.out; }
    int64_t phase_count() const { return backward_ ? axis_.stride : 1; }

    // The part of the source that `results` read.
    Range source_of(Range results) const {
        return intersect({0, source_size()}, reach_of(results));
    }

    // A bound on the size of that part, for any `count` neighbouring results.
    int64_t source_bound(int64_t count) const {
        return std::min(source_size(), reach_bound(count));
    }

    // The same two with the padding, which lies before 0 and from source_size() on.
    Range reach_of(Range results) const {
        if (!backward_) {
            return {axis_.origin(results.begin), axis_.origin(results.end - 1) + axis_.extent()};
        }
        return {ceil_div(results.begin - axis_.extent() + 1 + axis_.pad, axis_.stride),
                ceil_div(results.end + axis_.pad, axis_.stride)};
    }

    int64_t reach_bound(int64_t count) const {
        return backward_ ? ceil_div(count - 1 + axis_.extent(), axis_.stride)
                         : (count - 1) * axis_.stride + axis_.extent();
    }

    // Visits `results` as one AxisPhase for each phase. Some of the taps may lie on padding.
    template <class Visit>
    void for_each_phase(Range results, Visit visit) const {
        if (!backward_) return visit(forward_phase(axis_, results));
        const int64_t end = std::min(results.end, results.begin + axis_.stride);
        for (int64_t first = results.begin; first < end; ++first) {
            visit(backward_phase(axis_, {first, results.end}));
        }
    }

    // Visits each result once, in parts whose results have the same taps off the padding.
    template <class Visit>
    void for_each_region(Range results, Visit visit) const {
        for_each_phase(results, [&](const AxisPhase& phase) {
            for (int64_t i = 0; i < phase.count;) {
                const int64_t at = phase.source_first + i * phase.source_step;
                const auto first_tap_from = [&](int64_t position) {
                    return std::clamp<int64_t>(ceil_div(position - at, phase.tap_step), 0,
                                               phase.taps);
                };
                const Range taps{first_tap_from(0), first_tap_from(source_size())};
                // The region ends when one more tap enters the source, or one leaves it.
                int64_t end = phase.count;
                if (taps.begin > 0) end = std::min(end, reached_by(phase, taps.begin - 1).begin);
                if (taps.end > 0) end = std::min(end, reached_by(phase, taps.end - 1).end);
                visit(phase.part({i, end}, taps));
                i = end;
            }
        });
    }

    // Visits, for each tap, the range of results for which it is off the padding.
    template <class Visit>
    void for_each_tap(Range results, Visit visit) const {
        for_each_phase(results, [&](const AxisPhase& phase) {
            for (int64_t t = 0; t < phase.taps; ++t) {
                const Range reached = reached_by(phase, t);
                if (!reached.empty()) visit(phase.part(reached, {t, t + 1}));
            }
        });
    }

private:
    Range reached_by(const AxisPhase& phase, int64_t tap) const {
        return landing_in({0, source_size()}, phase.source_first + tap * phase.tap_step,
                          phase.source_step, {0, phase.count});
    }

    Axis axis_;
    bool backward_ = false;
};

// The part of x that the windows of a box of y span, padding included.
inline Box windows_of(Box box, const std::array<Axis, 3>& axes) {
    for (int a = 0; a < 3; ++a) {
        Range& range = box[kD + a];
        range = {axes[a].origin(range.begin), axes[a].origin(range.end - 1) + axes[a].extent()};
    }
    return box;
}

// A bound on the sizes of the part of that which is off the padding, for a box of these sizes.
inline Coord windows_bound(Coord sizes, const Problem& problem) {
    for (int a = 0; a < 3; ++a) {
        sizes[kD + a] = GeometryAxis(problem.axes[a], false).source_bound(sizes[kD + a]);
    }
    return sizes;
}

struct ConvGeometry {
    explicit ConvGeometry(const Problem& problem)
        : source(problem.source()),
          source_per_group(source.channels() / problem.groups),
          result_per_group(problem.result().channels() / problem.groups),
          backward(problem.writes_x()) {
        for (int a = 0; a < 3; ++a) axes[a] = {problem.axes[a], backward};
    }

    Box source_of(const Box& results, Range channels) const {
        return {{results[kN], channels, axes[0].source_of(results[kD]),
                 axes[1].source_of(results[kH]), axes[2].source_of(results[kW])}};
    }

    // A bound on the sizes of that box, for any results of these sizes.
    Coord source_bound(const Coord& sizes, int64_t channels) const {
        return {sizes[kN], channels, axes[0].source_bound(sizes[kD]),
                axes[1].source_bound(sizes[kH]), axes[2].source_bound(sizes[kW])};
    }

    // How many pixels of the source there are for each of the result, and at least one.
    int64_t spread() const {
        int64_t source_pixels = 1;
        int64_t result_pixels = 1;
        for (const GeometryAxis& axis : axes) {
            source_pixels *= axis.source_size();
            result_pixels *= axis.result_size();
        }
        return std::max<int64_t>(source_pixels / result_pixels, 1);
    }

    // The offset, in taps, of a tap of each of three axes.
    int64_t tap_index(int64_t d, int64_t h, int64_t w) const {
        return (d * axes[1].axis().kernel + h) * axes[2].axis().kernel + w;
    }

    // One group's weights, with dimensions (source channel, result channel, taps).
    View group_weights(const Tensor& tensor, const void* data, int64_t group) const {
        View view = View::of(tensor, data);
        view.origin = group * (backward ? source_per_group : result_per_group) * view.strides[0];
        if (!backward) std::swap(view.strides[0], view.strides[1]);
        return view;
    }

    const Tensor& source;
    int64_t source_per_group;
    int64_t result_per_group;
    bool backward;
    std::array<GeometryAxis, 3> axes;
};

}  // namespace convops::cpu
