// Lp pooling and its gradient. That goes by strips, so that a large window's sum is made once for
// many of its taps.
#pragma once

#include "core/base/power.hpp"
#include "generic/evaluator.hpp"
#include "generic/strips.hpp"

namespace convops::generic {

template <class Real>
class LpPoolEvaluator : Evaluator<Real> {
public:
    using Evaluator<Real>::Evaluator;

    static constexpr Items items(const Problem& problem) {
        constexpr double kTermsPerPower = 10;
        const double terms = kTermsPerPower * problem.work();
        if (!problem.writes_x()) return {problem.y.size(), terms};
        const int64_t strips_per_window = problem.axes[0].kernel * problem.axes[1].kernel;
        return {count_strips(problem.x), terms * static_cast<double>(strips_per_window)};
    }

    constexpr void write(int64_t item) const {
        if (p_.writes_x()) return write_gradients(item);
        const Coord y = p_.y.coord(item);
        finish(y, raise(scale(y) * sum_of_powers(p_.x, buffers_.x, y), 1 / p_.power));
    }

private:
    using Base = Evaluator<Real>;
    using Base::buffers_, Base::finish, Base::for_window, Base::p_, Base::read;

    static constexpr Real raise(Real base, double exponent) {
        return static_cast<Real>(power(base, exponent));
    }

    constexpr Real scale(const Coord& y) const {
        return static_cast<Real>(p_.taps()) / this->divisor(y);
    }

    constexpr Real sum_of_powers(const Tensor& x, const void* data, const Coord& y) const {
        LongSum<Real> sum;
        for_window(y, [&](const Coord& at) {
            const Real value = read(x, data, at);
            sum += raise(p_.is_norm && value < 0 ? -value : value, p_.power);
        });
        return sum.value();
    }

    // The derivative of a term, over the power.
    constexpr Real slope(Real x) const {
        if (!p_.is_norm || x > 0) return raise(x, p_.power - 1);
        return x < 0 ? -raise(-x, p_.power - 1) : x;
    }

    // Along each axis, the windows that span some part of the strip's bounding box.
    constexpr std::array<Range, 3> readers_of(const Strip<Real>& strip) const {
        const Coord first = strip.coord(strip.positions().begin);
        const Coord last = strip.coord(strip.positions().end - 1);
        std::array<Range, 3> readers{};
        bool wraps = false;
        for (int a = 0; a < 3; ++a) {
            const Axis& axis = p_.axes[a];
            const Range held = wraps ? Range{0, axis.in} : Range{first[2 + a], last[2 + a] + 1};
            readers[a] = landing_in({held.begin - axis.extent() + 1, held.end}, -axis.pad,
                                    axis.stride, {0, axis.out});
            wraps |= held.size() > 1;
        }
        return readers;
    }

    constexpr void spread(const Coord& y, Strip<Real>& strip) const {
        const Real sum = sum_of_powers(p_.forward_x, buffers_.forward_x, y);
        if (sum == 0) return;
        const Real share =
            read(p_.y, buffers_.y, y) * scale(y) * raise(scale(y) * sum, 1 / p_.power - 1);
        for_window(y, [&](const Coord& x) {
            const int64_t position = this->flat_index(x);
            if (strip.positions().contains(position)) strip[position] += share;
        });
    }

    constexpr void write_gradients(int64_t item) const {
        Strip<Real> strip(p_.x, item);
        const std::array<Range, 3> readers = readers_of(strip);
        Coord y = strip.coord(0);
        for (y[2] = readers[0].begin; y[2] < readers[0].end; ++y[2]) {
            for (y[3] = readers[1].begin; y[3] < readers[1].end; ++y[3]) {
                for (y[4] = readers[2].begin; y[4] < readers[2].end; ++y[4]) spread(y, strip);
            }
        }
        strip.for_each([&](const Coord& x, Real sum) {
            finish(x, sum * slope(read(p_.forward_x, buffers_.forward_x, x)));
        });
    }
};

}  // namespace convops::generic
