// The transforms of Toom-Cook's F(m, r) along one axis. The loops over a matrix are unrolled, so
// its zeros and ones cost nothing, and opposite points share their even and odd parts.
#pragma once

#include "cpu/kernels/args/fast.hpp"
#include "cpu/kernels/conv/tile_store.hpp"
#include "cpu/kernels/fast/toom_cook_matrices.hpp"

namespace convops::cpu::CONVOPS_ISA {

// A sum of vectors with factors that the compiler knows.
struct Combination {
    CONVOPS_INLINE void add(float factor, Vec term) {
        if (factor == 0) return;
        if (is_empty) {
            sum = factor == 1 ? term : term * factor;
        } else if (factor == 1 || factor == -1) {
            sum = factor == 1 ? sum + term : sum - term;
        } else {
            sum = fma(splat(factor), term, sum);
        }
        is_empty = false;
    }

    Vec sum{};
    bool is_empty = true;
};

// Multiplies by the matrix.
template <const PointMatrix& kMatrix>
struct ToPoints {
    static constexpr int kInputs = kMatrix.columns;
    static constexpr int kOutputs = kMatrix.points;

    // Every other column of a row, over `divisor`. The source's rows end in a one.
    CONVOPS_INLINE static Vec combine(const Vec (&in)[kInputs], int row, int parity,
                                      float divisor) {
        Combination terms;
        CONVOPS_UNROLL
        for (int i = kInputs - 1; i >= 0; --i) {
            if (i % 2 == parity) terms.add(kMatrix.at[row][i] / divisor, in[i]);
        }
        return terms.sum;
    }

    CONVOPS_INLINE static void apply(const Vec (&in)[kInputs], Vec (&out)[kOutputs]) {
        constexpr int kFirstPair = first_paired_row(kOutputs);
        if (kFirstPair > 0) out[0] = combine(in, 0, 0, 1);
        CONVOPS_UNROLL
        for (int row = kFirstPair; row < kOutputs - 1; row += 2) {
            constexpr int kLastOdd = kInputs == kOutputs ? kInputs - 2 - kFirstPair : 1;
            const float factor = kMatrix.at[row][kLastOdd];
            const Vec odd = combine(in, row, 1, factor);
            Combination plus{combine(in, row, 0, 1), false};
            Combination minus = plus;
            plus.add(factor, odd);
            minus.add(-factor, odd);
            out[row] = plus.sum;
            out[row + 1] = minus.sum;
        }
        out[kOutputs - 1] = combine(in, kOutputs - 1, (kInputs - 1) % 2, 1);
    }
};

// Multiplies by the transposed matrix.
template <const PointMatrix& kMatrix>
struct FromPoints {
    static constexpr int kInputs = kMatrix.points;
    static constexpr int kOutputs = kMatrix.columns;

    CONVOPS_INLINE static void apply(const Vec (&in)[kInputs], Vec (&out)[kOutputs]) {
        CONVOPS_UNROLL
        for (int i = 0; i < kOutputs; ++i) {
            Combination terms;
            if (first_paired_row(kInputs) > 0) terms.add(kMatrix.at[0][i], in[0]);
            terms.add(kMatrix.at[kInputs - 1][i], in[kInputs - 1]);
            CONVOPS_UNROLL
            for (int row = first_paired_row(kInputs); row < kInputs - 1; row += 2) {
                terms.add(kMatrix.at[row][i],
                          i % 2 == 0 ? in[row] + in[row + 1] : in[row] - in[row + 1]);
            }
            out[i] = terms.sum;
        }
    }
};

struct Unchanged {
    static constexpr int kInputs = 1;
    static constexpr int kOutputs = 1;

    CONVOPS_INLINE static void apply(const Vec (&in)[1], Vec (&out)[1]) { out[0] = in[0]; }
};

alignas(kCacheLineBytes) inline constexpr float kZeroChannels[kMaxTransformChannels] = {};

// One line of a tile, which can move on to the next tile.
template <class Line>
struct LinePlaces {
    CONVOPS_INLINE LinePlaces(const TransformArgs& args, int64_t outer, int64_t inner) {
        CONVOPS_UNROLL
        for (int i = 0; i < Line::kInputs; ++i) {
            const int64_t offset =
                args.from.offsets[(outer * Line::kInputs + i) * args.inner + inner];
            from[i] = offset == kAbsent ? kZeroChannels : args.from.data + offset;
        }
        CONVOPS_UNROLL
        for (int i = 0; i < Line::kOutputs; ++i) {
            to[i] = args.to.offsets[(outer * Line::kOutputs + i) * args.inner + inner];
        }
    }

    CONVOPS_INLINE void advance(const TransformArgs& args) {
        CONVOPS_UNROLL
        for (const float*& each : from) each += each == kZeroChannels ? 0 : args.from.step;
        CONVOPS_UNROLL
        for (int64_t& each : to) each += args.to.step;
    }

    // The outputs only if they are floats at `target`.
    CONVOPS_INLINE void prefetch_next(const TransformArgs& args, const float* target) const {
        constexpr int64_t kLineFloats = kCacheLineBytes / sizeof(float);
        for (int64_t c = 0; c < args.channels && args.from.step != 0; c += kLineFloats) {
            CONVOPS_UNROLL
            for (const float* each : from) __builtin_prefetch(each + args.from.step + c, 0, 2);
        }
        for (int64_t c = 0; c < args.channels && args.to.step != 0 && target; c += kLineFloats) {
            CONVOPS_UNROLL
            for (const int64_t each : to) {
                __builtin_prefetch(target + each + args.to.step + c, 0, 2);
            }
        }
    }

    CONVOPS_INLINE void compute(int64_t channel, Vec (&out)[Line::kOutputs]) const {
        Vec in[Line::kInputs];
        CONVOPS_UNROLL
        for (int i = 0; i < Line::kInputs; ++i) in[i] = load(from[i] + channel);
        Line::apply(in, out);
    }

    const float* from[Line::kInputs];
    int64_t to[Line::kOutputs];
};

template <class Line>
void transform(const TransformArgs& args) {
    for (int64_t outer = 0; outer < args.outer; ++outer) {
        for (int64_t inner = 0; inner < args.inner; ++inner) {
            LinePlaces<Line> line(args, outer, inner);
            for (int64_t left = args.tiles;; line.advance(args)) {
                line.prefetch_next(args, args.to.data);
                for (int64_t c = 0; c < args.channels; c += kLanes) {
                    Vec out[Line::kOutputs];
                    line.compute(c, out);
                    CONVOPS_UNROLL
                    for (int i = 0; i < Line::kOutputs; ++i) {
                        store(out[i], args.to.data + line.to[i] + c);
                    }
                }
                if (--left == 0) break;
            }
        }
    }
}

// For the outermost axis that is transformed, so `outer` is 1. A line's absent results are its
// last.
template <class Line>
void transform_and_store(const TransformArgs& args) {
    constexpr int kRows = Line::kOutputs;
    const TileStore target = *args.store;  // a copy, which the stores cannot alias
    const float* floats = nullptr;
    if (target.dtype == DType::kF32) floats = static_cast<float*>(target.c) + args.first_channel;
    for (int64_t inner = 0; inner < args.inner; ++inner) {
        LinePlaces<Line> line(args, 0, inner);
        int64_t rows = kRows;
        while (rows > 0 && line.to[rows - 1] == kAbsent) line.to[--rows] = 0;
        for (int64_t left = args.tiles; rows > 0; line.advance(args)) {
            line.prefetch_next(args, floats);
            for (int64_t c = 0; c < args.channels; c += kLanes) {
                Vec out[kRows];
                Vec tile[kRows][1];
                line.compute(c, out);
                CONVOPS_UNROLL
                for (int i = 0; i < kRows; ++i) tile[i][0] = out[i];
                store_tile<DType::kF32>(
                    tile, target,
                    {line.to, 0, rows, args.first_channel + c, lanes_left(args.channels - c)});
            }
            if (--left == 0) break;
        }
    }
}

inline constexpr AxisTransform kIdentity = {1,
                                            1,
                                            transform<Unchanged>,
                                            transform<Unchanged>,
                                            transform<Unchanged>,
                                            transform_and_store<Unchanged>,
                                            transform<Unchanged>,
                                            transform<Unchanged>};

template <int kResults, int kTaps, int kPoints = kResults + kTaps - 1>
    requires(kPoints >= 4 && kPoints <= kMaxAxisPoints)
inline constexpr AxisTransform kToomCook = {
    .results = kResults,
    .taps = kTaps,
    .source = transform<ToPoints<kSourceMatrix<kPoints>>>,
    .weights = transform<ToPoints<kWeightsMatrix<kPoints, kTaps>>>,
    .sums = transform<FromPoints<kResultsMatrix<kPoints, kResults>>>,
    .stored_sums = transform_and_store<FromPoints<kResultsMatrix<kPoints, kResults>>>,
    .gradients = transform<ToPoints<kResultsMatrix<kPoints, kResults>>>,
    .weight_sums = transform<FromPoints<kWeightsMatrix<kPoints, kTaps>>>};

// clang-format off
inline constexpr AxisTransform kAxisTransforms[] = {
    kIdentity,
    kToomCook<2, 3>, kToomCook<3, 2>,
    kToomCook<4, 3>, kToomCook<4, 2>, kToomCook<3, 4>,
    kToomCook<6, 3>, kToomCook<7, 2>, kToomCook<5, 4>, kToomCook<4, 5>};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
