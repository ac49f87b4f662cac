// One row of any pooling operation, with neighbouring pixels in the lanes. A shuffle picks them
// from the source, and several planes go at once so that they share its table. All elements are
// f32.
#pragma once

#include "cpu/kernels/pool/gathered.hpp"

namespace convops::cpu::CONVOPS_ISA {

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
        const auto* source = static_cast<const float*>(args.source);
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
            const Vec value = lane < 0 ? Gathered<kOp>::nothing() : pick(source + offset);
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
            CONVOPS_UNROLL
            for (int i = 0; i < kPlanes; ++i) gathered[i] = Gathered<kOp>::start();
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
            const Vec reciprocal = 1 / (load(vector.divisor) * args.row_divisor);
            CONVOPS_UNROLL
            for (int i = 0; i < kPlanes; ++i) {
                const int64_t offset = (plane + i) * args.result_step + first;
                store_or_add(gathered[i].result(reciprocal),
                             static_cast<float*>(args.result) + offset, vector.pixels, false);
                if constexpr (kOp == PoolOp::kMaxWithIndex) {
                    store_or_add(as<Vec>(gathered[i].winner),
                                 static_cast<float*>(args.result_indices) + offset, vector.pixels,
                                 false);
                }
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
