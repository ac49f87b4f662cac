// Unpooling and its gradient.
#pragma once

#include "generic/evaluator.hpp"
#include "generic/sender_lists.hpp"
#include "generic/strips.hpp"

namespace convops::generic {

template <class Real>
class MaxUnpoolEvaluator : Evaluator<Real> {
public:
    using Evaluator<Real>::Evaluator;

    static constexpr Items items(const Problem& problem) {
        if (!problem.writes_x()) return {problem.y.size(), problem.work()};
        return {count_strips(problem.x),
                problem.work() * static_cast<double>(strips_per_plane(problem.x))};
    }

    constexpr void write(int64_t item) const {
        if (p_.writes_x()) return scatter(item);
        const Coord y = p_.y.coord(item);
        const int64_t index = bin_of(item);
        if (index == kNowhere) return finish(y, 0);
        const int64_t plane = item / p_.y.plane_size();
        finish(y, read(p_.x, buffers_.x, p_.x.coord(plane * p_.x.plane_size() + index)));
    }

    // Going forward, each element of y is a sender, and each element of x a bin.
    static constexpr SenderCounts senders(const Problem& problem) {
        return {.planes = problem.batch() * problem.x.channels(),
                .per_plane = problem.y.plane_size(),
                .bins_per_plane = problem.x.plane_size(),
                .need_order = false};
    }

    constexpr int64_t bin_of(int64_t sender) const {
        const int64_t index = index_at(p_.y.coord(sender));
        return Range{0, p_.x.plane_size()}.contains(index) ? index : kNowhere;
    }

    static constexpr Items gathered_items(const Problem& problem) {
        return {problem.x.size(), problem.work()};
    }

    constexpr void gather(int64_t item, const SenderLists& lists) const {
        const int64_t plane = item / p_.x.plane_size();
        int32_t last = kNowhere;
        lists.for_each(plane, item % p_.x.plane_size(),
                       [&](int32_t sender) { last = std::max(last, sender); });
        if (last == kNowhere) return finish(p_.x.coord(item), 0);
        finish(p_.x.coord(item),
               read(p_.y, buffers_.y, p_.y.coord(plane * p_.y.plane_size() + last)));
    }

private:
    using Base = Evaluator<Real>;
    using Base::buffers_, Base::finish, Base::p_, Base::read;

    constexpr int64_t index_at(const Coord& y) const {
        return static_cast<const int64_t*>(buffers_.indices)[p_.indices.offset(y)];
    }

    constexpr void scatter(int64_t item) const {
        Strip<Real> strip(p_.x, item);
        Coord y = strip.coord(0);
        for (y[2] = 0; y[2] < p_.y.dims[2]; ++y[2]) {
            for (y[3] = 0; y[3] < p_.y.dims[3]; ++y[3]) {
                for (y[4] = 0; y[4] < p_.y.dims[4]; ++y[4]) {
                    const int64_t index = index_at(y);
                    if (strip.positions().contains(index)) strip[index] = read(p_.y, buffers_.y, y);
                }
            }
        }
        strip.for_each([&](const Coord& x, Real value) { finish(x, value); });
    }
};

}  // namespace convops::generic
