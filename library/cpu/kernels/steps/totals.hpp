// The running totals of rows that take several tiles. They are doubles, so that a row's length
// costs no accuracy.
#pragma once

#include "cpu/kernels/steps/args.hpp"
#include "cpu/kernels/steps/math.hpp"

namespace convops::cpu::CONVOPS_ISA::reductions {

using math::Doubles;

struct Totals {
    Doubles value;    // of kMoments, the mean
    Doubles squares;  // of the distances from that mean
};

// The moments are merged by the formula of Chan, Golub and LeVeque. `share` is that of `more` in
// the two counts, and `count` is the other's.
template <Statistic kStatistic>
CONVOPS_INLINE Totals merge(Totals totals, Totals more, double count, double share) {
    if constexpr (kStatistic == kMoments) {
        const Doubles distance = more.value - totals.value;
        return {totals.value + distance * share,
                totals.squares + more.squares + distance * distance * (count * share)};
    }
    if constexpr (kStatistic == kSumStatistic) return {totals.value + more.value, Doubles{}};
    const auto wins =
        kStatistic == kMaxStatistic ? more.value > totals.value : more.value < totals.value;
    const auto is_nan = more.value != more.value;  // NOLINT(misc-redundant-expression)
    return {(wins | is_nan) ? more.value : totals.value, Doubles{}};
}

CONVOPS_INLINE Totals read_totals(const std::byte* totals, int64_t lane) {
    const std::byte* from = totals + totals_offset(lane, kLanes);
    return {load<Doubles>(from), load<Doubles>(from + kLanes * sizeof(double))};
}

CONVOPS_INLINE void write_totals(Totals value, std::byte* totals, int64_t lane) {
    std::byte* to = totals + totals_offset(lane, kLanes);
    std::memcpy(to, &value.value, sizeof(Doubles));
    std::memcpy(to + kLanes * sizeof(double), &value.squares, sizeof(Doubles));
}

template <Statistic kStatistic>
void accumulate(const TileOp& op, const Frame& frame) {
    const Extent tile = frame.extents[kTileLoop];
    const int64_t width = frame.extents[op.loop].columns;
    const int64_t length = op.loop == kColumnLoop ? tile.rows : tile.columns;
    const auto count = static_cast<double>(length);
    const auto swept = static_cast<double>(frame.swept);
    const double share = count / (swept + count);
    const double inverse = 1 / count;
    const float* lines = frame.at(op.arguments[0]);
    const int64_t pitch = op.arguments[0].pitch;
    auto* to = frame.at<std::byte>(op.result);
    for (int64_t i = 0; i < width; i += kLanes) {
        const Vec first =
            kStatistic == kMoments ? load(lines + i) / static_cast<float>(length) : load(lines + i);
        const auto add_half = [&]<int kHalf>() CONVOPS_ALWAYS {
            Totals totals{math::to_doubles<kHalf>(first), Doubles{}};
            if constexpr (kStatistic == kMoments) {
                // The distances were from a rounded mean, and their sum says how far off that was.
                const Doubles distances = math::to_doubles<kHalf>(load(lines + 2 * pitch + i));
                totals.value += distances * inverse;
                totals.squares = math::to_doubles<kHalf>(load(lines + pitch + i)) -
                                 distances * inverse * distances;
            }
            const int64_t lane = i + kHalf * math::kDoubleLanes;
            if (swept > 0) totals = merge<kStatistic>(read_totals(to, lane), totals, swept, share);
            write_totals(totals, to, lane);
        };
        add_half.template operator()<0>();
        add_half.template operator()<1>();
    }
    const double total_count = swept + count;
    std::memcpy(to, &total_count, sizeof total_count);
}

template <Statistic kStatistic>
void finish(const TileOp& op, const Frame& frame) {
    const auto* first = frame.at<std::byte>(op.arguments[0]);
    const auto merge_parts = [&](int64_t lane) {
        Totals totals = read_totals(first, lane);
        auto count = load<double>(first);
        for (int64_t part = 1; part < frame.parts; ++part) {
            const std::byte* more = first + part * frame.part_bytes;
            const auto more_count = load<double>(more);
            totals = merge<kStatistic>(totals, read_totals(more, lane), count,
                                       more_count / (count + more_count));
            count += more_count;
        }
        const Doubles total = kStatistic == kMoments ? totals.squares : totals.value;
        return op.averages ? total / count : total;
    };
    for (int64_t i = 0; i < frame.extents[op.loop].columns; i += kLanes) {
        const Vec result = math::to_vec(merge_parts(i), merge_parts(i + math::kDoubleLanes));
        store(kStatistic == kMoments ? at_least(result, Vec{}) : result, frame.at(op.result) + i);
    }
}

}  // namespace convops::cpu::CONVOPS_ISA::reductions
