// One row of any pooling operation, in either direction. Interleaved kernels have channels in their
// lanes. Planar kernels have neighbouring pixels there, picked from the source by a shuffle, and
// take several planes at once so that they share its table.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// What one vector of results has gathered so far.
template <PoolOp kOp>
struct Gathered {
    static constexpr bool kIsMax = kOp == PoolOp::kMax || kOp == PoolOp::kMaxWithIndex;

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
        } else if constexpr (kOp == PoolOp::kMaxGradient) {
            value = index == own_index ? value + tap : value;
        } else {
            value = fma(tap, weight, value);
        }
    }

    CONVOPS_INLINE void write(const PoolCall& call, int64_t offset, int64_t count,
                              Vec divisor) const {
        deposit(kOp == PoolOp::kAverage ? value / divisor : value, call.result + offset, count,
                false);
        if constexpr (kOp == PoolOp::kMaxWithIndex) {
            deposit(as<Vec>(winner), call.result_indices + offset, count, false);
        }
    }

    Vec value = nothing();
    Ints winner = Ints{} - 1;
};

template <class Shape>
CONVOPS_INLINE void dispatch_pool(const PoolCall& call) {
    switch (call.op) {
        case PoolOp::kMax:
            return Shape::template row<PoolOp::kMax>(call);
        case PoolOp::kMaxWithIndex:
            return Shape::template row<PoolOp::kMaxWithIndex>(call);
        case PoolOp::kAverage:
            return Shape::template row<PoolOp::kAverage>(call);
        case PoolOp::kMaxGradient:
            return Shape::template row<PoolOp::kMaxGradient>(call);
        case PoolOp::kAverageGradient:
            return Shape::template row<PoolOp::kAverageGradient>(call);
    }
}

template <Tile kTile>
struct Interleaved {
    using Call = PoolCall;

    template <PoolOp kOp, int kVectors>
    CONVOPS_INLINE static void pixel(const Call& call, int32_t p, int64_t c, int64_t count) {
        const auto read = [&](const float* from) {
            return count == kLanes ? load(from) : load_n(from, count);
        };
        const PoolColumn column = call.columns[p];
        const Ints own_index = Ints{} + (call.first_index + p);
        Gathered<kOp> gathered[kVectors];
        for (int64_t r = 0; r < call.row_count; ++r) {
            const PoolTap row = call.rows[r];
            for (int32_t t = 0; t < column.tap_count; ++t) {
                const PoolTap tap = column.taps[t];
                const int64_t offset = row.offset + tap.offset + c;
                CONVOPS_UNROLL
                for (int v = 0; v < kVectors; ++v) {
                    const Ints index =
                        kOp == PoolOp::kMaxGradient
                            ? as<Ints>(read(call.source_indices + offset + v * kLanes))
                            : Ints{} + (row.index + tap.index);
                    gathered[v].take(read(call.source + offset + v * kLanes), index, own_index,
                                     splat(row.weight * tap.weight));
                }
            }
        }
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
            gathered[v].write(call, p * call.result_step + c + v * kLanes, count,
                              splat(call.row_divisor * column.divisor));
        }
    }

    template <PoolOp kOp>
    static void row(const Call& given) {
        const Call call = given;  // a copy, which the stores cannot alias
        constexpr int64_t kWidth = kTile.vectors * kLanes;
        for (int32_t p = 0; p < call.count; ++p) {
            int64_t c = 0;
            for (; c + kWidth <= call.channels; c += kWidth) {
                pixel<kOp, kTile.vectors>(call, p, c, kLanes);
            }
            for (; c + 2 * kLanes <= call.channels; c += 2 * kLanes) {
                pixel<kOp, 2>(call, p, c, kLanes);
            }
            for (; c < call.channels; c += kLanes) {
                pixel<kOp, 1>(call, p, c, lanes_left(call.channels - c));
            }
        }
    }

    static void run(const Call& call) { dispatch_pool<Interleaved>(call); }
};

template <Tile kTile>
struct Planar {
    using Call = PoolCall;

    template <PoolOp kOp, bool kTwoVectors, int kPlanes>
    CONVOPS_INLINE static void take(const Call& call, const PoolTap& row, const LaneTaps& tap,
                                    int64_t plane, Ints own_index,
                                    Gathered<kOp> (&gathered)[kPlanes]) {
        const Ints lane = load<Ints>(tap.lane);
        const Ints within = lane & (kLanes - 1);
        const int64_t span = tap.span;
        const auto pick = [&](const float* from) __attribute__((always_inline)) {
            if (!kTwoVectors) return permute(load_n(from, span), within);
            const Vec high = permute(load_n(from + kLanes, span - kLanes), within);
            return lane < kLanes ? permute(load(from), within) : high;
        };
        const Ints tap_index = lane < 0 ? lane : lane + (row.index + tap.index);
        const Vec weight = load(tap.weight) * row.weight;
        CONVOPS_UNROLL
        for (int i = 0; i < kPlanes; ++i) {
            const int64_t offset = (plane + i) * call.source_step + row.offset + tap.offset;
            const Vec value = lane < 0 ? Gathered<kOp>::nothing() : pick(call.source + offset);
            const Ints index = kOp == PoolOp::kMaxGradient
                                   ? as<Ints>(pick(call.source_indices + offset))
                                   : tap_index;
            gathered[i].take(value, index, own_index, weight);
        }
    }

    template <PoolOp kOp, int kPlanes>
    CONVOPS_INLINE static void planes(const Call& call, int64_t plane) {
        int32_t first = 0;
        for (int64_t v = 0; v < call.count; ++v) {
            const PoolVector& vector = call.vectors[v];
            const Ints own_index = lane_numbers() + (call.first_index + first);
            Gathered<kOp> gathered[kPlanes];
            for (int64_t r = 0; r < call.row_count; ++r) {
                for (int32_t t = 0; t < vector.tap_count; ++t) {
                    const LaneTaps& tap = vector.taps[t];
                    if (tap.span > kLanes) {
                        take<kOp, true>(call, call.rows[r], tap, plane, own_index, gathered);
                    } else {
                        take<kOp, false>(call, call.rows[r], tap, plane, own_index, gathered);
                    }
                }
            }
            const Vec divisor = load(vector.divisor) * call.row_divisor;
            CONVOPS_UNROLL
            for (int i = 0; i < kPlanes; ++i) {
                gathered[i].write(call, (plane + i) * call.result_step + first, vector.pixels,
                                  divisor);
            }
            first += vector.pixels;
        }
    }

    template <PoolOp kOp>
    static void row(const Call& given) {
        const Call call = given;  // a copy, which the stores cannot alias
        int64_t c = 0;
        for (; c + kTile.rows <= call.channels; c += kTile.rows) planes<kOp, kTile.rows>(call, c);
        for (; c < call.channels; ++c) planes<kOp, 1>(call, c);
    }

    static void run(const Call& call) { dispatch_pool<Planar>(call); }
};

}  // namespace convops::cpu::CONVOPS_ISA
