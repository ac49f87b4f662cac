// The weight gradient of narrow groups, in f32.
#pragma once

#include "cpu/kernels/args/conv.hpp"
#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

struct CorrelateTile {
    int taps;
    int members;
};

// A tile is some taps by some members of a group. Each member's gradient is spread over its group's
// lanes once per pixel, and serves all the taps.
template <CorrelateTile kTile>
struct Correlate {
    using Args = CorrelateArgs;
    static constexpr int kMembers = kTile.members;
    static constexpr KernelShape kShape{.mr = kTile.taps, .nr = kLanes, .kr = kMembers};

    static void run(const Args& args) { for_even_tiles<kTile.taps, Correlate>(args, args.taps); }

    template <int kTaps>
    [[gnu::noinline]] static void run(const CorrelateArgs& args, int64_t first, int64_t repeats) {
        for (; repeats > 0; --repeats, first += kTaps) {
            for (int32_t member = 0; member < args.group_size; member += kMembers) {
                tile<kTaps>(args, first, member);
            }
        }
    }

    template <int kTaps>
    CONVOPS_INLINE static void tile(const CorrelateArgs& args, int64_t first, int32_t member) {
        const float* taps[kTaps];
        CONVOPS_UNROLL
        for (int t = 0; t < kTaps; ++t) taps[t] = args.b + args.tap_offsets[first + t];
        const Ints leaders = (lane_numbers() & -static_cast<int32_t>(args.group_size)) + member;
        Vec sums[kMembers][kTaps] = {};
        for (int64_t s = 0; s < args.segment_count; ++s) {
            const float* a = args.a + args.segments[s].a_offset;
            int64_t b = args.segments[s].b_offset;
            for (int64_t left = args.segments[s].depth; left > 0; --left) {
                CONVOPS_UNROLL
                for (int m = 0; m < kMembers; ++m) {
                    const Vec factor = permute(load(a), leaders + m);
                    CONVOPS_UNROLL
                    for (int t = 0; t < kTaps; ++t) {
                        sums[m][t] = fma(factor, load(taps[t] + b), sums[m][t]);
                    }
                }
                a += args.a_step;
                b += args.b_step;
            }
        }
        CONVOPS_UNROLL
        for (int m = 0; m < kMembers; ++m) {
            CONVOPS_UNROLL
            for (int t = 0; t < kTaps; ++t) {
                float* c = args.c + ((member + m) * args.taps + first + t) * args.tap_pitch;
                store_or_add(sums[m][t], c, kLanes, true);
            }
        }
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
