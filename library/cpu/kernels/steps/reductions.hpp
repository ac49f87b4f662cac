// The reductions of a tile, across its rows or down its columns.
#pragma once

#include "cpu/kernels/simd/codec.hpp"
#include "cpu/kernels/steps/args.hpp"
#include "cpu/kernels/steps/math.hpp"

namespace convops::cpu::CONVOPS_ISA::reductions {

using math::Doubles;

// Reductions that are in flight together, as each is a chain of operations that wait in turn.
inline constexpr int kChains = 4;
// A chain joins its total after this many terms, which bounds the rounding error.
inline constexpr int64_t kChainTerms = 64;

template <Statistic kStatistic>
struct Plain {
    Vec value = splat(kStatistic == kMaxStatistic   ? -INFINITY
                      : kStatistic == kMinStatistic ? INFINITY
                                                    : 0);

    CONVOPS_INLINE Plain with(Plain other) const {
        if constexpr (kStatistic == kMaxStatistic) return {max_with_nan(value, other.value)};
        if constexpr (kStatistic == kMinStatistic) return {math::min_with_nan(value, other.value)};
        return {value + other.value};
    }

    // Halves the lanes of both, and has this one's first.
    CONVOPS_INLINE Plain folded(Plain high) const {
        return Plain{even_lanes(value, high.value)}.with({odd_lanes(value, high.value)});
    }

    CONVOPS_INLINE Plain only(Ints lanes) const { return {lanes ? value : Plain{}.value}; }
};

using Sum = Plain<kSumStatistic>;

struct TwoSums {
    Sum squares;
    Sum distances;

    CONVOPS_INLINE TwoSums with(TwoSums other) const {
        return {squares.with(other.squares), distances.with(other.distances)};
    }

    CONVOPS_INLINE TwoSums folded(TwoSums high) const {
        return {squares.folded(high.squares), distances.folded(high.distances)};
    }

    CONVOPS_INLINE TwoSums only(Ints lanes) const {
        return {squares.only(lanes), distances.only(lanes)};
    }
};

// totals[k] combines term(k, i) for each i below `length`.
template <class State, class Term>
CONVOPS_INLINE void reduce_chains(int64_t length, State (&totals)[kChains], Term term) {
    for (int64_t i = 0; i < length;) {
        const int64_t end = length - i < kChainTerms ? length : i + kChainTerms;
        const bool is_first = i == 0;
        State chains[kChains];
        CONVOPS_UNROLL
        for (int k = 0; k < kChains; ++k) chains[k] = term(k, i);
        for (++i; i < end; ++i) {
            CONVOPS_UNROLL
            for (int k = 0; k < kChains; ++k) chains[k] = chains[k].with(term(k, i));
        }
        CONVOPS_UNROLL
        for (int k = 0; k < kChains; ++k) {
            totals[k] = is_first ? chains[k] : totals[k].with(chains[k]);
        }
    }
}

template <class State, class Term>
CONVOPS_INLINE State reduce_one(int64_t length, Term term) {
    State totals[kChains];
    reduce_chains(length / kChains, totals,
                  [&](int k, int64_t i) CONVOPS_ALWAYS { return term(i * kChains + k); });
    State total = totals[0].with(totals[1]).with(totals[2].with(totals[3]));
    for (int64_t i = length / kChains * kChains; i < length; ++i) total = total.with(term(i));
    return total;
}

// Lane r of the result reduces term(r, column, count) along row r. The rows' vectors are folded
// together in one tree, so no row pays for a horizontal reduction of its own.
template <class State, class Term>
CONVOPS_INLINE State reduce_across(int64_t rows, int64_t columns, Term term) {
    const int64_t vectors = columns / kLanes;
    const int64_t rest = columns & (kLanes - 1);
    const Ints in_rest = lane_numbers() < static_cast<int32_t>(rest);
    union Partials {  // left uninitialised
        Partials() {}
        State of[kLanes];
    } partials;
    const auto finish_row = [&](int64_t r, State total) CONVOPS_ALWAYS {
        if (rest > 0) total = total.with(term(r, vectors * kLanes, rest).only(in_rest));
        partials.of[r] = total;
    };
    int64_t r = 0;
    for (; r + kChains <= rows; r += kChains) {
        State totals[kChains];
        reduce_chains(vectors, totals, [&](int k, int64_t i) CONVOPS_ALWAYS {
            return term(r + k, i * kLanes, kLanes);
        });
        CONVOPS_UNROLL
        for (int k = 0; k < kChains; ++k) finish_row(r + k, totals[k]);
    }
    for (; r < rows; ++r) {
        finish_row(r, reduce_one<State>(vectors, [&](int64_t i) CONVOPS_ALWAYS {
                       return term(r, i * kLanes, kLanes);
                   }));
    }
    for (int width = kLanes; width > 1; width /= 2, rows = (rows + 1) / 2) {
        for (int64_t i = 0; i < rows; i += 2) {
            partials.of[i / 2] = partials.of[i].folded(partials.of[i + 1 < rows ? i + 1 : i]);
        }
    }
    return partials.of[0];
}

struct Reader {
    CONVOPS_INLINE Reader(const Place& place, const Frame& frame)
        : data(frame.at(place)), pitch(place.pitch), step(place.step) {}

    CONVOPS_INLINE Vec operator()(int64_t row, int64_t column, int64_t count) const {
        return Codec<DType::kF32>::read(data + row * pitch + column * step, count);
    }

    const float* data;
    int64_t pitch;
    int64_t step;
};

// Computes one vector, or kChains, of each line of a statistic. reduce(totals, term) combines
// term(k, row, column, count) into totals[k]. mean_at(means, k, row) is the mean for that term.
template <Statistic kStatistic, int kVectors, class Reduce, class MeanAt>
CONVOPS_INLINE void compute(const TileOp& op, const Frame& frame, int64_t length, float* to,
                            Reduce reduce, MeanAt mean_at) {
    using State = Plain<kStatistic == kMoments || kStatistic == kDot ? kSumStatistic : kStatistic>;
    const Reader a(op.arguments[0], frame);
    const Reader b(op.arguments[kStatistic == kDot ? 1 : 0], frame);
    const auto divisor = static_cast<float>(length);
    const auto put = [&](int line, int k, Vec total) CONVOPS_ALWAYS {
        store(op.averages ? total / divisor : total, to + line * op.result.pitch + k * kLanes);
    };
    State totals[kVectors];
    reduce(totals, [&](int, int64_t r, int64_t c, int64_t count) CONVOPS_ALWAYS {
        return State{kStatistic == kDot ? a(r, c, count) * b(r, c, count) : a(r, c, count)};
    });
    CONVOPS_UNROLL
    for (int k = 0; k < kVectors; ++k) put(0, k, totals[k].value);
    if constexpr (kStatistic == kMoments) {
        Vec means[kVectors];
        CONVOPS_UNROLL
        for (int k = 0; k < kVectors; ++k) means[k] = totals[k].value / divisor;
        TwoSums sums[kVectors];
        reduce(sums, [&](int k, int64_t r, int64_t c, int64_t count) CONVOPS_ALWAYS {
            const Vec distance = a(r, c, count) - mean_at(means, k, r);
            return TwoSums{{distance * distance}, {distance}};
        });
        CONVOPS_UNROLL
        for (int k = 0; k < kVectors; ++k) {
            put(1, k, sums[k].squares.value);
            if (!op.averages) put(2, k, sums[k].distances.value);
        }
    }
}

template <Statistic kStatistic>
void across(const TileOp& op, const Frame& frame) {
    const Extent tile = frame.extents[kTileLoop];
    for (int64_t first = 0; first < tile.rows; first += kLanes) {
        const auto reduce = [&]<class State>(State(&totals)[1], auto term) CONVOPS_ALWAYS {
            totals[0] =
                reduce_across<State>(lanes_left(tile.rows - first), tile.columns,
                                     [&](int64_t r, int64_t c, int64_t count)
                                         CONVOPS_ALWAYS { return term(0, first + r, c, count); });
        };
        compute<kStatistic, 1>(op, frame, tile.columns, frame.at(op.result) + first, reduce,
                               [&](const Vec* means, int, int64_t r)
                                   CONVOPS_ALWAYS { return splat(means[0][r - first]); });
    }
}

template <Statistic kStatistic>
void down(const TileOp& op, const Frame& frame) {
    const Extent tile = frame.extents[kTileLoop];
    const auto mean_at = [](const Vec* means, int k, int64_t) CONVOPS_ALWAYS { return means[k]; };
    int64_t c = 0;
    for (; c + kChains * kLanes <= tile.columns; c += kChains * kLanes) {
        const auto reduce = [&](auto& totals, auto term) CONVOPS_ALWAYS {
            reduce_chains(tile.rows, totals, [&](int k, int64_t r) CONVOPS_ALWAYS {
                return term(k, r, c + k * kLanes, kLanes);
            });
        };
        compute<kStatistic, kChains>(op, frame, tile.rows, frame.at(op.result) + c, reduce,
                                     mean_at);
    }
    for (; c < tile.columns; c += kLanes) {
        const int64_t count = lanes_left(tile.columns - c);
        const auto reduce = [&]<class State>(State(&totals)[1], auto term) CONVOPS_ALWAYS {
            totals[0] = reduce_one<State>(
                tile.rows, [&](int64_t r) CONVOPS_ALWAYS { return term(0, r, c, count); });
        };
        compute<kStatistic, 1>(op, frame, tile.rows, frame.at(op.result) + c, reduce, mean_at);
    }
}

}  // namespace convops::cpu::CONVOPS_ISA::reductions
