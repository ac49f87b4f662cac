// Kernels that sum over pixels. Each call starts its sums from zero and adds them to memory at the
// end, so a long reduction is summed in two levels.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// A sum of outer products: lanes hold channels of b, and channels of a are broadcast.
template <Tile kTile>
struct OuterTiles {
    static constexpr int kVectors = kTile.vectors;
    static constexpr int kWidth = kVectors * kLanes;
    static constexpr int kSteps = kWidth >= 64 ? 2 : 4;  // to a turn of the loop

    template <int kRows>
    CONVOPS_INLINE static void step(const float* a, const float* b, Vec (&sums)[kRows][kVectors]) {
        Vec values[kVectors];
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) values[v] = load(b + v * kLanes);
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            const Vec factor = splat(a[r]);
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) add_product(sums[r][v], factor, values[v]);
        }
    }

    template <int kRows>
    [[gnu::noinline]] static void run(const WgradArgs& args, int64_t first, int64_t repeats) {
        const int64_t a_step = args.a_step;
        const int64_t b_step = args.b_step;
        const int64_t tile_step = args.a_panel_step != 0 ? args.a_panel_step : kRows;
        const float* tile =
            args.a + (args.a_panel_step != 0 ? first / kTile.rows * tile_step : first);
        for (; repeats > 0; --repeats, first += kRows, tile += tile_step) {
            const auto row_start = [&](int r) { return args.c.data + (first + r) * args.c.pitch; };
            prefetch_tile<kRows, kVectors>(row_start);
            Vec sums[kRows][kVectors] = {};
            for (int64_t s = 0; s < args.segment_count; ++s) {
                const float* a = tile + args.segments[s].a_offset;
                const float* b = args.b + args.segments[s].b_offset;
                int64_t left = args.segments[s].depth;
                // Whole tiles between two panels are the usual case, whose steps are constants.
                if (kRows == kTile.rows && a_step == kRows && b_step == kWidth) {
                    for (; left >= kSteps;
                         left -= kSteps, a += kSteps * kRows, b += kSteps * kWidth) {
                        CONVOPS_UNROLL
                        for (int i = 0; i < kSteps; ++i) step(a + i * kRows, b + i * kWidth, sums);
                    }
                }
                _Pragma("GCC unroll 1") for (; left > 0; --left, a += a_step, b += b_step) {
                    step(a, b, sums);
                }
            }
            store_or_add_tile(sums, args.c.columns, args.accumulate, row_start);
        }
    }
};

template <Tile kTile>
struct Outer {
    using Args = WgradArgs;

    static void run(const Args& args) {
        using Tiles = OuterTiles<kTile>;
        if (args.a_panel_step == 0) return for_even_tiles<kTile.rows, Tiles>(args, args.c.rows);
        const int64_t whole = args.c.rows / kTile.rows;
        run_tiles<kTile.rows, Tiles>(args, kTile.rows, 0, whole);
        run_tiles<kTile.rows, Tiles>(args, args.c.rows % kTile.rows, whole * kTile.rows, 1);
    }
};

// For narrow groups: a tile is some taps by some members of a group. Each
// member's gradient is spread over its group's lanes once per pixel, and serves all the taps.
template <int kMembers>
struct CorrelateTiles {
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

template <Tile kTile>
struct Correlate {
    using Args = CorrelateArgs;

    static void run(const Args& args) {
        for_even_tiles<kTile.rows, CorrelateTiles<kTile.vectors>>(args, args.taps);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
