// Three ways to fill a vector's lanes in an indirect GEMM. Each holds a tile of pixels in registers
// through all of its segments, and reads the source where it lies. A tile's pixels go through all
// the panels before the next ones start, so they stay in L1 and their results are written in order.
#pragma once

#include "cpu/kernels/conv/broadcast_loop.hpp"
#include "cpu/kernels/conv/short_sums.hpp"
#include "cpu/kernels/conv/tile_store.hpp"
#include "cpu/kernels/data/reduce.hpp"

namespace convops::cpu::CONVOPS_ISA {

// The loops over tiles and panels. Self::tile<kRows>(args, a, b, place) computes and stores one.
template <class Self, class A, class B>
struct IgemmLoops {
    using Args = IgemmArgs;

    static void run(const Args& args) {
        assert(args.panel_columns > 0 && args.panel_columns <= Self::kShape.nr);
        for_even_tiles<Self::kShape.mr, IgemmLoops>(args, args.rows);
    }

    template <int kRows>
    [[gnu::noinline]] static void run(const Args& args, int64_t first, int64_t repeats) {
        for (; repeats > 0; --repeats, first += kRows) {
            const A* source = static_cast<const A*>(args.a);
            const B* b = static_cast<const B*>(args.b);
            for (int64_t column = 0; column < args.columns; column += args.panel_columns) {
                const A* a[kRows];
                CONVOPS_UNROLL
                for (int r = 0; r < kRows; ++r) a[r] = source + args.a_offsets[first + r];
                const int64_t left = args.columns - column;
                const int64_t columns = left < args.panel_columns ? left : args.panel_columns;
                Self::template tile<kRows>(args, a, b,
                                           {args.c_offsets + first, first, kRows, column, columns});
                source += args.a_panel_step;
                b += args.b_panel_step;
            }
        }
    }
};

// Lanes hold result channels.
template <GemmTile kTile, class Products = Floats>
struct Broadcast
    : IgemmLoops<Broadcast<kTile, Products>, typename Products::A, typename Products::B> {
    using A = typename Products::A;
    using Loop = BroadcastLoop<kTile, Products>;
    static constexpr KernelTypes kTypes = Products::kTypes;
    static constexpr KernelReads kReads = Loop::kReads;
    static constexpr KernelShape kShape{kTile.mr, Loop::kNr, Loop::kKr};

    static void run(const IgemmArgs& args) {
        using Loops = IgemmLoops<Broadcast, A, typename Products::B>;
        if constexpr (std::is_same_v<Products, Floats> && !kMultipliesByLane) {
            if (args.rows >= kTile.mr && ShortSums<kTile>::takes(args)) {
                const int64_t left = args.rows % kTile.mr;
                ShortSums<kTile>::run(args, args.rows - left);
                return run_tiles<kTile.mr, Loops>(args, left, args.rows - left, 1);
            }
        }
        Loops::run(args);
    }

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const A* (&a)[kRows],
                                    const typename Products::B* panel, const TilePlace& place) {
        prefetch_results<kTypes.a, kRows, kTile.vectors>(args.store, place);
        Vec sums[kRows][kTile.vectors] = {};
        // Left to guess that single terms are rare, GCC spills their sums in a tile of every
        // register.
        if constexpr (kShape.kr > 1) {  // NOLINT(bugprone-branch-clone): it may have no `step`
            Loop::add_segments(args, a, panel, place, sums);
        } else if (__builtin_expect_with_probability(args.has_single_terms, 1, 0.7)) {
            CONVOPS_ROLLED
            for (const Segment& term : std::span(args.segments, args.segment_count)) {
                Loop::step(a, term.a_offset, panel + term.b_offset, sums);
            }
        } else {
            Loop::add_segments(args, a, panel, place, sums);
        }
        store_tile<kTypes.a>(sums, args.store, place);
    }
};

// A broadcast tile, and a narrower one for a last panel that it fits: 40 channels are 24 and 16.
template <GemmTile kTile, GemmTile kLastTile>
struct BroadcastWithLast {
    using Args = IgemmArgs;
    using Last =
        Broadcast<GemmTile{kLastTile.mr, kLastTile.vectors, kTile.vectors - kLastTile.vectors}>;
    static constexpr KernelShape kShape{.mr = kTile.mr,
                                        .nr = int64_t{kTile.vectors} * kLanes,
                                        .last_nr = int64_t{kLastTile.vectors} * kLanes};

    static void run(const Args& args) {
        const int64_t panels = args.columns / kShape.nr;
        const int64_t left = args.columns % kShape.nr;
        if (args.panel_columns != kShape.nr || left == 0 || left > kShape.last_nr) {
            return Broadcast<kTile>::run(args);
        }
        Args part = args;
        part.columns = args.columns - left;
        if (panels > 0) Broadcast<kTile>::run(part);
        part.a = static_cast<const Real*>(args.a) + panels * args.a_panel_step;
        part.b = static_cast<const Real*>(args.b) + panels * args.b_panel_step;
        part.store = args.store.moved_by(part.columns);
        if (args.store.bias && !args.store.bias_by_row) {
            part.store.bias = bias_of(args.store) + part.columns;
        }
        part.columns = left;
        Last::run(part);
    }
};

// Adds `count` channels of each pixel, times kColumns vectors of b, to as many accumulators.
template <int kRows, int kColumns>
CONVOPS_INLINE void add_vector_products(const Real* (&a)[kRows], int64_t k, int64_t count,
                                        const Real* b, Vec (&sums)[kRows][kColumns]) {
    CONVOPS_UNROLL
    for (int r = 0; r < kRows; ++r) {
        const Vec values = Codec<kRealDtype>::read(a[r] + k, count);
        CONVOPS_UNROLL
        for (int c = 0; c < kColumns; ++c) {
            sums[r][c] = fma(values, load(b + c * kLanes), sums[r][c]);
        }
    }
}

struct DotTile {
    int mr;
    int nr;
};

// For few result channels, lanes hold source channels: a panel b[k / lanes][column][k % lanes] has
// one accumulator for each of its columns, whose lanes are summed at the end.
template <DotTile kTile>
struct Dot : IgemmLoops<Dot<kTile>, Real, Real> {
    static constexpr KernelShape kShape{kTile.mr, kTile.nr, kLanes};

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const Real* (&a)[kRows],
                                    const Real* panel, const TilePlace& place) {
        Vec sums[kRows][kTile.nr] = {};
        for (int64_t s = 0; s < args.segment_count; ++s) {
            const Segment segment = args.segments[s];
            const Real* b = panel + segment.b_offset;
            const int64_t end = segment.a_offset + segment.depth;
            int64_t k = segment.a_offset;
            for (; k + kLanes <= end; k += kLanes, b += kTile.nr * kLanes) {
                add_vector_products(a, k, kLanes, b, sums);
            }
            if (k < end) add_vector_products(a, k, end - k, b, sums);
        }
        Vec totals[kRows];
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) totals[r] = Reducer<Reduction::kSum>::across_lanes(sums[r]);
        store_spilled_tile(totals, 1, args.store, place);
    }
};

struct ButterflyTile {
    int mr;
    int members;  // of a group, at a time
};

// For groups of 2, 4, 8 or 16 channels, lanes hold source channels of several groups. Accumulator j
// gathers in lane i what source channel i gives to result channel i ^ j, from a panel b[j][i]. Only
// the finished sums are shuffled, so the loop over the taps is all multiply-adds. A segment's depth
// is the size of a group, and a whole vector of source channels can be read.
template <ButterflyTile kTile>
struct Butterfly : IgemmLoops<Butterfly<kTile>, Real, Real> {
    static constexpr KernelShape kShape{kTile.mr, kLanes, kTile.members};

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const Real* (&a)[kRows],
                                    const Real* panel, const TilePlace& place) {
        const int64_t group_size = args.segment_count > 0 ? args.segments[0].depth : 0;
        Vec totals[kRows][1] = {};
        for (int32_t shift = 0; shift < group_size; shift += kTile.members) {
            Vec sums[kRows][kTile.members] = {};
            for (int64_t s = 0; s < args.segment_count; ++s) {
                const Segment segment = args.segments[s];
                add_vector_products(a, segment.a_offset, kLanes,
                                    panel + segment.b_offset + shift * kLanes, sums);
            }
            CONVOPS_UNROLL
            for (int j = 0; j < kTile.members; ++j) {
                const Ints partners = lane_numbers() ^ (shift + j);
                CONVOPS_UNROLL
                for (int r = 0; r < kRows; ++r) totals[r][0] += permute(sums[r][j], partners);
            }
        }
        store_tile<kRealDtype>(totals, args.store, place);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
