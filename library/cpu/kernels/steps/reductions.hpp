// The reductions of a tile, across its rows or down its columns.
#pragma once

#include "cpu/kernels/data/transpose.hpp"
#include "cpu/kernels/simd/codec.hpp"
#include "cpu/kernels/steps/args.hpp"
#include "cpu/kernels/steps/math.hpp"

namespace convops::cpu::CONVOPS_ISA::reductions {

// Reductions that are in flight together, as each is a chain of operations that wait in turn.
inline constexpr int kChains = 4;
// A chain joins its total after this many terms, which bounds the rounding error.
inline constexpr int64_t kChainTerms = 64;

// In this file, kMoments is the pass that follows their sum. It alone has a second total.
template <Statistic kPass>
CONVOPS_INLINE Vec identity() {
    if constexpr (kPass == kMaxStatistic) return splat(-INFINITY);
    return splat(kPass == kMinStatistic ? INFINITY : 0);
}

template <Statistic kPass>
CONVOPS_INLINE Vec combine(Vec a, Vec b) {
    if constexpr (kPass == kMaxStatistic) return max_with_nan(a, b);
    if constexpr (kPass == kMinStatistic) return math::min_with_nan(a, b);
    return a + b;
}

// `other` is a product's second factor, or the mean.
template <Statistic kPass>
CONVOPS_INLINE void add_term(Vec& total, Vec& second, Vec x, Vec other) {
    if constexpr (kPass == kDot) {
        total = fma(x, other, total);
    } else if constexpr (kPass == kMoments) {
        total = fma(x - other, x - other, total);
        second += x - other;
    } else {
        total = combine<kPass>(total, x);
    }
}

// Some vectors of an argument, as the chains go through them.
struct Terms {
    const float* first;
    int64_t chain_step;
    int64_t term_step;
};

// Each vector has `count` lanes.
template <Statistic kPass>
CONVOPS_INLINE void run_chains(Terms a, Terms b, int64_t length, int64_t count, const Vec* means,
                               Vec* totals, Vec* seconds) {
    using F32 = Codec<DType::kF32>;
    CONVOPS_UNROLL
    for (int k = 0; k < kChains; ++k) totals[k] = seconds[k] = identity<kPass>();
    for (; length > 0; length -= kChainTerms) {
        Vec chains[kChains];
        CONVOPS_UNROLL
        for (Vec& chain : chains) chain = identity<kPass>();
        for (int64_t left = length < kChainTerms ? length : kChainTerms; left > 0; --left) {
            CONVOPS_UNROLL
            for (int k = 0; k < kChains; ++k) {
                const float* x = a.first + k * a.chain_step;
                const Vec other =
                    kPass == kDot ? F32::read(b.first + k * b.chain_step, count) : means[k];
                add_term<kPass>(chains[k], seconds[k], F32::read(x, count), other);
            }
            a.first += a.term_step;
            b.first += b.term_step;
        }
        CONVOPS_UNROLL
        for (int k = 0; k < kChains; ++k) totals[k] = combine<kPass>(totals[k], chains[k]);
    }
}

// One reduction, whose terms the chains take in turn. It ignores the chain steps.
template <Statistic kPass>
CONVOPS_INLINE void run_alone(Terms a, Terms b, int64_t length, int64_t count, Vec mean, Vec& total,
                              Vec& second) {
    using F32 = Codec<DType::kF32>;
    const Vec means[kChains] = {mean, mean, mean, mean};
    Vec totals[kChains];
    Vec seconds[kChains];
    run_chains<kPass>({a.first, a.term_step, kChains * a.term_step},
                      {b.first, b.term_step, kChains * b.term_step}, length / kChains, count, means,
                      totals, seconds);
    total =
        combine<kPass>(combine<kPass>(totals[0], totals[1]), combine<kPass>(totals[2], totals[3]));
    second = (seconds[0] + seconds[1]) + (seconds[2] + seconds[3]);
    for (int64_t i = length / kChains * kChains; i < length; ++i) {
        const Vec other = kPass == kDot ? F32::read(b.first + i * b.term_step, count) : mean;
        add_term<kPass>(total, second, F32::read(a.first + i * a.term_step, count), other);
    }
}

// Lane r of the result combines the lanes of rows[r]. It is a transposition that halves its vectors
// at each stage, so no row pays for a horizontal reduction of its own.
template <Statistic kPass, int kRun = kLanes / 2>
CONVOPS_INLINE Vec fold(const Vec* rows) {
    if constexpr (kRun == 0) {
        return rows[0];
    } else {
        constexpr std::make_integer_sequence<int, kLanes> kAll;
        constexpr auto kEven = kRun < 4 ? alternate_in_fours<0> : alternate_runs<kRun, 0>;
        constexpr auto kOdd = kRun < 4 ? alternate_in_fours<1> : alternate_runs<kRun, 1>;
        const Vec low = fold<kPass, kRun / 2>(rows);
        const Vec high = fold<kPass, kRun / 2>(rows + kRun);
        return combine<kPass>(shuffle<kEven>(low, high, kAll), shuffle<kOdd>(low, high, kAll));
    }
}

CONVOPS_INLINE Terms terms_at(const Place& place, const Frame& frame, int64_t row, int64_t column,
                              bool is_across) {
    const int64_t vector_step = place.step * kLanes;
    return {frame.at(place) + row * place.pitch + column * place.step,
            is_across ? place.pitch : vector_step, is_across ? vector_step : place.pitch};
}

CONVOPS_INLINE const Place& second_argument(const TileOp& op) {
    return op.arguments[op.argument_count - 1];
}

// Reduces up to a vector's worth of rows. kMoments writes lines 1 and 2, and reads line 0.
template <Statistic kPass>
[[gnu::noinline]] void reduce_rows(const TileOp& op, const Frame& frame, int64_t first_row) {
    const Extent tile = frame.extents[kTileLoop];
    const int64_t rows = lanes_left(tile.rows - first_row);
    const auto vectors = static_cast<int64_t>(static_cast<uint64_t>(tile.columns) / kLanes);
    const int64_t rest = tile.columns & (kLanes - 1);
    const auto length = static_cast<float>(tile.columns);
    Terms a = terms_at(op.arguments[0], frame, first_row, 0, true);
    Terms b = terms_at(second_argument(op), frame, first_row, 0, true);
    float* lines = frame.at(op.result) + first_row;
    float row_means[kLanes] = {};
    if constexpr (kPass == kMoments) {
        store(op.averages ? load(lines) : load(lines) / length, row_means);
    }

    Vec totals[kLanes];
    Vec seconds[kLanes];
    CONVOPS_UNROLL
    for (int r = 0; r < kLanes; ++r) totals[r] = seconds[r] = identity<kPass>();
    const auto finish_row = [&](int64_t r, int k, Vec total, Vec second) CONVOPS_ALWAYS {
        if (rest > 0) {
            const Vec mean = splat(row_means[r + k]);
            const Vec x = load_n(a.first + k * a.chain_step + vectors * a.term_step, rest);
            const Vec other = kPass == kDot
                                  ? load_n(b.first + k * b.chain_step + vectors * b.term_step, rest)
                                  : mean;
            const Vec neutral = kPass == kMoments ? mean : identity<kPass>();
            add_term<kPass>(total, second,
                            lane_numbers() < static_cast<int32_t>(rest) ? x : neutral, other);
        }
        totals[r + k] = total;
        if constexpr (kPass == kMoments) seconds[r + k] = second;
    };
    int64_t r = 0;
    for (; r + kChains <= rows; r += kChains) {
        Vec means[kChains];
        Vec chains[kChains];
        Vec chain_seconds[kChains];
        CONVOPS_UNROLL
        for (int k = 0; k < kChains; ++k) means[k] = splat(row_means[r + k]);
        run_chains<kPass>(a, b, vectors, kLanes, means, chains, chain_seconds);
        CONVOPS_UNROLL
        for (int k = 0; k < kChains; ++k) finish_row(r, k, chains[k], chain_seconds[k]);
        a.first += kChains * a.chain_step;
        b.first += kChains * b.chain_step;
    }
    for (; r < rows; ++r, a.first += a.chain_step, b.first += b.chain_step) {
        Vec total;
        Vec second;
        run_alone<kPass>(a, b, vectors, kLanes, splat(row_means[r]), total, second);
        finish_row(r, 0, total, second);
    }
    const Vec folded = fold<kPass>(totals);
    store(op.averages ? folded / length : folded,
          lines + (kPass == kMoments ? op.result.pitch : 0));
    if (kPass == kMoments && !op.averages) store(fold<kPass>(seconds), lines + 2 * op.result.pitch);
}

// The same for kChains vectors of columns, or for one if fewer are left. Returns how many.
template <Statistic kPass>
[[gnu::noinline]] int64_t reduce_columns(const TileOp& op, const Frame& frame, int64_t column) {
    const Extent tile = frame.extents[kTileLoop];
    const auto length = static_cast<float>(tile.rows);
    const Terms a = terms_at(op.arguments[0], frame, 0, column, false);
    const Terms b = terms_at(second_argument(op), frame, 0, column, false);
    float* lines = frame.at(op.result) + column;
    const auto mean_of = [&](int64_t k) CONVOPS_ALWAYS {
        if constexpr (kPass != kMoments) return Vec{};
        return op.averages ? load(lines + k * kLanes) : load(lines + k * kLanes) / length;
    };
    const auto put = [&](int64_t k, Vec total, Vec second) CONVOPS_ALWAYS {
        float* to = lines + k * kLanes + (kPass == kMoments ? op.result.pitch : 0);
        store(op.averages ? total / length : total, to);
        if constexpr (kPass == kMoments) store(second, to + op.result.pitch);
    };
    Vec totals[kChains];
    Vec seconds[kChains];
    const int64_t left = tile.columns - column;
    if (left < kChains * kLanes) {
        if (left >= kLanes) {
            run_alone<kPass>(a, b, tile.rows, kLanes, mean_of(0), totals[0], seconds[0]);
        } else {
            run_alone<kPass>(a, b, tile.rows, left & (kLanes - 1), mean_of(0), totals[0],
                             seconds[0]);
        }
        put(0, totals[0], seconds[0]);
        return 1;
    }
    const Vec means[kChains] = {mean_of(0), mean_of(1), mean_of(2), mean_of(3)};
    run_chains<kPass>(a, b, tile.rows, kLanes, means, totals, seconds);
    CONVOPS_UNROLL
    for (int k = 0; k < kChains; ++k) put(k, totals[k], seconds[k]);
    return kChains;
}

template <Statistic kStatistic>
void across(const TileOp& op, const Frame& frame) {
    for (int64_t row = 0; row < frame.extents[kTileLoop].rows; row += kLanes) {
        if constexpr (kStatistic == kMoments) reduce_rows<kSumStatistic>(op, frame, row);
    }
    for (int64_t row = 0; row < frame.extents[kTileLoop].rows; row += kLanes) {
        reduce_rows<kStatistic>(op, frame, row);
    }
}

template <Statistic kStatistic>
void down(const TileOp& op, const Frame& frame) {
    for (int64_t column = 0; column < frame.extents[kTileLoop].columns;) {
        if constexpr (kStatistic == kMoments) reduce_columns<kSumStatistic>(op, frame, column);
        column += reduce_columns<kStatistic>(op, frame, column) * kLanes;
    }
}

}  // namespace convops::cpu::CONVOPS_ISA::reductions
