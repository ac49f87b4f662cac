// The running totals of rows that take several tiles. They are doubles, so that a row's length
// costs no accuracy.
#pragma once

#include "cpu/kernels/steps/reductions.hpp"

namespace convops::cpu::CONVOPS_ISA::reductions {

struct Totals {
    Doubles value;    // of kMoments, the mean
    Doubles squares;  // of the distances from that mean
};

static_assert(sizeof(Totals) == kTotalBytes * kLanes);

// The moments are merged by the formula of Chan, Golub and LeVeque.
template <Statistic kStatistic>
CONVOPS_INLINE void merge(Totals& totals, double count, const Totals& more, double more_count) {
    if constexpr (kStatistic == kMoments) {
        const double share = more_count / (count + more_count);
        const Doubles distance = more.value - totals.value;
        totals.value += distance * share;
        totals.squares += more.squares + distance * distance * (count * share);
    } else if constexpr (kStatistic == kSumStatistic) {
        totals.value += more.value;
    } else {
        const Plain<kStatistic> first{math::to_vec(totals.value)};
        totals.value = math::to_doubles(first.with({math::to_vec(more.value)}).value);
    }
}

template <Statistic kStatistic>
CONVOPS_INLINE Totals read_totals(const std::byte* totals, int64_t lane) {
    const std::byte* from = totals + kCacheLineBytes + lane * kTotalBytes;
    return {load<Doubles>(from),
            kStatistic == kMoments ? load<Doubles>(from + sizeof(Doubles)) : Doubles{}};
}

template <Statistic kStatistic>
void accumulate(const TileOp& op, const Frame& frame) {
    const Extent tile = frame.extents[kTileLoop];
    const int64_t width = frame.extents[op.loop].columns;
    const int64_t length = op.loop == kColumnLoop ? tile.rows : tile.columns;
    const auto count = static_cast<double>(length);
    const auto swept = static_cast<double>(frame.swept);
    const float* lines = frame.at(op.arguments[0]);
    const int64_t pitch = op.arguments[0].pitch;
    auto* to = frame.at<std::byte>(op.result);
    for (int64_t i = 0; i < width; i += kLanes) {
        Totals totals{math::to_doubles(load(lines + i)), Doubles{}};
        if constexpr (kStatistic == kMoments) {
            // The distances were from a rounded mean, and their sum says how far off that was.
            const Doubles rounded = math::to_doubles(load(lines + i) / static_cast<float>(length));
            const Doubles distances = math::to_doubles(load(lines + 2 * pitch + i));
            const Doubles error = distances * (1 / count);
            totals = {rounded + error,
                      math::to_doubles(load(lines + pitch + i)) - error * distances};
        }
        if (frame.swept > 0) {
            const Totals more = totals;
            totals = read_totals<kStatistic>(to, i);
            merge<kStatistic>(totals, swept, more, count);
        }
        std::byte* place = to + kCacheLineBytes + i * kTotalBytes;
        std::memcpy(place, &totals.value, sizeof(Doubles));
        if (kStatistic == kMoments) {
            std::memcpy(place + sizeof(Doubles), &totals.squares, sizeof(Doubles));
        }
    }
    const double total_count = swept + count;
    std::memcpy(to, &total_count, sizeof total_count);
}

template <Statistic kStatistic>
void finish(const TileOp& op, const Frame& frame) {
    const auto* first = frame.at<std::byte>(op.arguments[0]);
    for (int64_t i = 0; i < frame.extents[op.loop].columns; i += kLanes) {
        Totals totals = read_totals<kStatistic>(first, i);
        auto count = load<double>(first);
        for (int64_t part = 1; part < frame.parts; ++part) {
            const std::byte* more = first + part * frame.part_bytes;
            merge<kStatistic>(totals, count, read_totals<kStatistic>(more, i), load<double>(more));
            count += load<double>(more);
        }
        const Doubles total = kStatistic == kMoments ? totals.squares : totals.value;
        const Vec result = math::to_vec(op.averages ? total / count : total);
        store(kStatistic == kMoments ? at_least(result, Vec{}) : result, frame.at(op.result) + i);
    }
}

}  // namespace convops::cpu::CONVOPS_ISA::reductions
