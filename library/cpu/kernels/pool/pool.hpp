// One row of any pooling operation, in either direction. Interleaved kernels have channels in their
// lanes. Planar kernels have neighbouring pixels there, picked from the source by a shuffle, and
// take several planes at once so that they share its table.
#pragma once

#include "core/base/compensated_sum.hpp"
#include "cpu/kernels/args/pool.hpp"
#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// What one vector of results has gathered so far.
template <PoolOp kOp>
struct Gathered {
    static constexpr bool kIsMax = kOp == PoolOp::kMax || kOp == PoolOp::kMaxWithIndex;
    static constexpr bool kDivides = kOp == PoolOp::kAverage || kOp == PoolOp::kLongAverage;

    // The value of a tap that is not there.
    CONVOPS_INLINE static Vec nothing() { return kIsMax ? splat(-__builtin_inff()) : Vec{}; }

    // `index` is the tap's flat index, -1 where there is none; for kMaxGradient, the one stored.
    CONVOPS_INLINE void take(Vec tap, Ints index, Ints own_index, Vec weight) {
        if constexpr (kOp == PoolOp::kMax) {
            value = max_with_nan(value, tap);
        } else if constexpr (kOp == PoolOp::kMaxWithIndex) {
            const Ints wins = (tap > value) | is_nan(tap) | (winner < 0);
            value = wins ? tap : value;
            winner = wins ? index : winner;
        } else if constexpr (kOp == PoolOp::kAverage) {
            value += tap;
        } else if constexpr (kOp == PoolOp::kLongAverage) {
            add_compensated(value, excess, tap * weight);
        } else if constexpr (kOp == PoolOp::kMaxGradient) {
            value = index == own_index ? value + tap : value;
        } else {
            value = fma(tap, weight, value);
        }
    }

    CONVOPS_INLINE void write(const PoolArgs& args, int64_t offset, int64_t count,
                              Vec divisor) const {
        store_or_add(kDivides ? value / divisor : value, args.result + offset, count, false);
        if constexpr (kOp == PoolOp::kMaxWithIndex) {
            store_or_add(as<Vec>(winner), args.result_indices + offset, count, false);
        }
    }

    Vec value = nothing();
    Vec excess{};
    Ints winner = Ints{} - 1;
};

template <class Shape>
CONVOPS_INLINE void dispatch_pool(const PoolArgs& args) {
    switch (args.op) {
        case PoolOp::kMax:
            return Shape::template row<PoolOp::kMax>(args);
        case PoolOp::kMaxWithIndex:
            return Shape::template row<PoolOp::kMaxWithIndex>(args);
        case PoolOp::kAverage:
            return Shape::template row<PoolOp::kAverage>(args);
        case PoolOp::kLongAverage:
            return Shape::template row<PoolOp::kLongAverage>(args);
        case PoolOp::kMaxGradient:
            return Shape::template row<PoolOp::kMaxGradient>(args);
        case PoolOp::kAverageGradient:
            return Shape::template row<PoolOp::kAverageGradient>(args);
    }
}

template <int kMostVectors>
struct Interleaved {
    using Args = PoolArgs;
    static constexpr KernelShape kShape{.mr = 1, .nr = kMostVectors * kLanes};

    template <PoolOp kOp, int kVectors>
    CONVOPS_INLINE static void pixel(const Args& args, int32_t p, int64_t c, int64_t count) {
        const auto read = [&](const float* from) {
            return count == kLanes ? load(from) : load_n(from, count);
        };
        const PoolColumn column = args.columns[p];
        const Ints own_index = Ints{} + (args.first_index + p);
        Gathered<kOp> gathered[kVectors];
        for (int64_t r = 0; r < args.row_count; ++r) {
            const PoolTap row = args.rows[r];
            for (int32_t t = 0; t < column.tap_count; ++t) {
                const PoolTap tap = column.taps[t];
                const int64_t offset = row.offset + tap.offset + c;
                CONVOPS_UNROLL
                for (int v = 0; v < kVectors; ++v) {
                    const Ints index =
                        kOp == PoolOp::kMaxGradient
                            ? as<Ints>(read(args.source_indices + offset + v * kLanes))
                            : Ints{} + (row.index + tap.index);
                    gathered[v].take(read(args.source + offset + v * kLanes), index, own_index,
                                     splat(row.weight * tap.weight));
                }
            }
        }
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
            gathered[v].write(args, p * args.result_step + c + v * kLanes, count,
                              splat(args.row_divisor * column.divisor));
        }
    }

    template <PoolOp kOp>
    static void row(const Args& given) {
        const Args args = given;  // a copy, which the stores cannot alias
        constexpr int64_t kWidth = kMostVectors * kLanes;
        for (int32_t p = 0; p < args.count; ++p) {
            int64_t c = 0;
            for (; c + kWidth <= args.channels; c += kWidth) {
                pixel<kOp, kMostVectors>(args, p, c, kLanes);
            }
            for (; c + 2 * kLanes <= args.channels; c += 2 * kLanes) {
                pixel<kOp, 2>(args, p, c, kLanes);
            }
            for (; c < args.channels; c += kLanes) {
                pixel<kOp, 1>(args, p, c, lanes_left(args.channels - c));
            }
        }
    }

    static void run(const Args& args) { dispatch_pool<Interleaved>(args); }
};

template <int kMostPlanes>
struct Planar {
    using Args = PoolArgs;
    static constexpr KernelShape kShape{.mr = kMostPlanes, .nr = kLanes};

    template <PoolOp kOp, bool kTwoVectors, int kPlanes>
    CONVOPS_INLINE static void take(const Args& args, const PoolTap& row, const LaneTaps& tap,
                                    int64_t plane, Ints own_index,
                                    Gathered<kOp> (&gathered)[kPlanes]) {
        const Ints lane = load<Ints>(tap.lane);
        const Ints within = lane & (kLanes - 1);
        const int64_t span = tap.span;
        const auto pick = [&](const float* from) CONVOPS_ALWAYS {
            if (!kTwoVectors) return permute(load_n(from, span), within);
            const Vec high = permute(load_n(from + kLanes, span - kLanes), within);
            return lane < kLanes ? permute(load(from), within) : high;
        };
        const Ints tap_index = lane < 0 ? lane : lane + (row.index + tap.index);
        const Vec weight = load(tap.weight) * row.weight;
        CONVOPS_UNROLL
        for (int i = 0; i < kPlanes; ++i) {
            const int64_t offset = (plane + i) * args.source_step + row.offset + tap.offset;
            const Vec value = lane < 0 ? Gathered<kOp>::nothing() : pick(args.source + offset);
            const Ints index = kOp == PoolOp::kMaxGradient
                                   ? as<Ints>(pick(args.source_indices + offset))
                                   : tap_index;
            gathered[i].take(value, index, own_index, weight);
        }
    }

    template <PoolOp kOp, int kPlanes>
    CONVOPS_INLINE static void planes(const Args& args, int64_t plane) {
        int32_t first = 0;
        for (int64_t v = 0; v < args.count; ++v) {
            const PoolVector& vector = args.vectors[v];
            const Ints own_index = lane_numbers() + (args.first_index + first);
            Gathered<kOp> gathered[kPlanes];
            for (int64_t r = 0; r < args.row_count; ++r) {
                for (int32_t t = 0; t < vector.tap_count; ++t) {
                    const LaneTaps& tap = vector.taps[t];
                    if (tap.span > kLanes) {
                        take<kOp, true>(args, args.rows[r], tap, plane, own_index, gathered);
                    } else {
                        take<kOp, false>(args, args.rows[r], tap, plane, own_index, gathered);
                    }
                }
            }
            const Vec divisor = load(vector.divisor) * args.row_divisor;
            CONVOPS_UNROLL
            for (int i = 0; i < kPlanes; ++i) {
                gathered[i].write(args, (plane + i) * args.result_step + first, vector.pixels,
                                  divisor);
            }
            first += vector.pixels;
        }
    }

    template <PoolOp kOp>
    static void row(const Args& given) {
        const Args args = given;  // a copy, which the stores cannot alias
        int64_t c = 0;
        for (; c + kMostPlanes <= args.channels; c += kMostPlanes) {
            planes<kOp, kMostPlanes>(args, c);
        }
        for (; c < args.channels; ++c) planes<kOp, 1>(args, c);
    }

    static void run(const Args& args) { dispatch_pool<Planar>(args); }
};

}  // namespace convops::cpu::CONVOPS_ISA
