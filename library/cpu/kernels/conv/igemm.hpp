// Three ways to fill a vector's lanes in an indirect GEMM. Each holds a tile of pixels in registers
// through all of its segments, and reads the source where it lies. A tile's pixels go through all
// the panels before the next ones start, so they stay in L1 and their results are written in order.
#pragma once

#include "cpu/kernels/conv/products.hpp"
#include "cpu/kernels/conv/tile_store.hpp"
#include "cpu/kernels/data/reduce.hpp"

namespace convops::cpu::CONVOPS_ISA {

// The loops over tiles and panels. Self::tile<kRows>(args, a, b, place) computes and stores one.
template <class Self, class A, class B>
struct IgemmLoops {
    using Args = IgemmArgs;

    static void run(const Args& args) {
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

// Lanes hold result channels: each source value is broadcast against a panel b[k / kr][column][kr].
template <GemmTile kTile, class Products = Floats>
struct Broadcast
    : IgemmLoops<Broadcast<kTile, Products>, typename Products::A, typename Products::B> {
    using A = typename Products::A;
    using B = typename Products::B;
    static constexpr int kVectors = kTile.vectors;
    static constexpr int kNr = kVectors * kLanes;
    static constexpr int kKr = Products::kKr;
    static constexpr int kUnroll = 4 * kKr;  // terms of one iteration
    static constexpr KernelTypes kTypes = Products::kTypes;
    static constexpr KernelShape kShape{kTile.mr, kNr, kKr};
    static_assert(kTile.fits_registers(), "the tile would spill");

    // The last step of an odd depth reads one value of A in place of a pair.
    template <bool kIsOdd = false, int kRows>
    CONVOPS_INLINE static void step(const A* (&a)[kRows], int64_t k, const B* b,
                                    Vec (&sums)[kRows][kVectors]) {
        Vec weights[kVectors];
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) weights[v] = Products::load_b(b + v * kLanes * kKr);
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            if constexpr (kVectors == 1 && !kIsOdd) {
                add_broadcast_product(sums[r][0], a[r] + k, weights[0]);
            } else {
                const Vec value =
                    kIsOdd ? as<Vec>(Bits{} + load<uint16_t>(a[r] + k)) : broadcast_word(a[r] + k);
                CONVOPS_UNROLL
                for (int v = 0; v < kVectors; ++v) {
                    Products::accumulate(sums[r][v], value, weights[v]);
                }
            }
        }
    }

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const A* (&a)[kRows], const B* panel,
                                    const TilePlace& place) {
        const TileStore& store = args.store;
        if (store.dtype == kTypes.a) {
            const A* first = static_cast<const A*>(store.addend ? store.addend : store.c);
            prefetch_tile<kTypes.a, kRows, kVectors>(first + place.first_column, place.row_offsets);
        }
        Vec sums[kRows][kVectors] = {};
        // Left to guess that this branch is rare, GCC spills its sums in a tile of every register.
        if (kKr == 1 && __builtin_expect_with_probability(args.has_single_terms, 1, 0.7)) {
            CONVOPS_ROLLED
            for (const Segment& term : std::span(args.segments, args.segment_count)) {
                step(a, term.a_offset, panel + term.b_offset, sums);
            }
        } else {
            add_segments(args, a, panel, place.first_row, sums);
        }
        store_tile<kTypes.a>(sums, store, place);
    }

    // The rows of most tiles share an index. An AVX-512 tile of one vector broadcasts within its
    // multiply-adds, where Intel's decoders split an indexed operand off, so it moves its pointers.
    static constexpr bool kMovesRows = kVectors == 1 && kLanes == 16;

    static constexpr int64_t index(int64_t k) { return kMovesRows ? 0 : k; }

    template <int kRows>
    CONVOPS_INLINE static void move_rows(const A* (&a)[kRows], int64_t terms) {
        if constexpr (kMovesRows) {
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) a[r] = opaque(a[r] + terms);
        }
    }

    template <int kRows>
    CONVOPS_INLINE static void add_segments(const IgemmArgs& args, const A* (&a)[kRows],
                                            const B* panel, int64_t first_row,
                                            Vec (&sums)[kRows][kVectors]) {
        // A tile prefetches one of kTurns stretches of each segment of the next call's weights, and
        // tile t takes stretch t % kTurns. Memory serves that faster than every few lines of it
        // all.
        constexpr uint32_t kIterationBytes = kUnroll * kNr * sizeof(B);
        constexpr int kPrefetches = ceil_div(kIterationBytes, 8 * kCacheLineBytes);
        constexpr uint32_t kTurns = ceil_div(kIterationBytes, kPrefetches * kCacheLineBytes);
        constexpr int64_t kTurnBytes =
            ceil_div(kIterationBytes, kUnroll * kTurns);  // for each term
        const int64_t turn_bytes = static_cast<uint32_t>(first_row) / kRows % kTurns * kTurnBytes;
        if (args.segment_count > 0) move_rows(a, args.segments[0].a_offset);
        for (int64_t s = 0; s < args.segment_count; ++s) {
            const Segment segment = args.segments[s];
            const B* b = panel + segment.b_offset;
            const int64_t end = segment.a_offset + segment.depth;
            const char* ahead = reinterpret_cast<const char*>(b) + args.b_prefetch_bytes +
                                segment.depth * turn_bytes;
            int64_t k = segment.a_offset;
            for (; k + kUnroll <= end; k = opaque(k + kUnroll), b += kUnroll * kNr) {
                CONVOPS_UNROLL
                for (int i = 0; i < kPrefetches; ++i) {
                    __builtin_prefetch(ahead + i * kCacheLineBytes, 0, 2);
                }
                ahead += kUnroll * kTurnBytes;
                CONVOPS_UNROLL
                for (int i = 0; i < kUnroll; i += kKr) step(a, index(k) + i, b + i * kNr, sums);
                move_rows(a, kUnroll);
            }
            CONVOPS_ROLLED
            for (; k + kKr <= end; k += kKr, b += kKr * kNr) {
                step(a, index(k), b, sums);
                move_rows(a, kKr);
            }
            if (kKr > 1 && k < end) step<true>(a, index(k), b, sums);
            move_rows(a, (s + 1 < args.segment_count ? args.segments[s + 1].a_offset : 0) - k);
        }
    }
};

// Adds `count` channels of each pixel, times kColumns vectors of b, to as many accumulators.
template <int kRows, int kColumns>
CONVOPS_INLINE void add_vector_products(const float* (&a)[kRows], int64_t k, int64_t count,
                                        const float* b, Vec (&sums)[kRows][kColumns]) {
    CONVOPS_UNROLL
    for (int r = 0; r < kRows; ++r) {
        const Vec values = Codec<DType::kF32>::read(a[r] + k, count);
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
struct Dot : IgemmLoops<Dot<kTile>, float, float> {
    static constexpr KernelShape kShape{kTile.mr, kTile.nr, kLanes};

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const float* (&a)[kRows],
                                    const float* panel, const TilePlace& place) {
        Vec sums[kRows][kTile.nr] = {};
        for (int64_t s = 0; s < args.segment_count; ++s) {
            const Segment segment = args.segments[s];
            const float* b = panel + segment.b_offset;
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
struct Butterfly : IgemmLoops<Butterfly<kTile>, float, float> {
    static constexpr KernelShape kShape{kTile.mr, kLanes, kTile.members};

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const float* (&a)[kRows],
                                    const float* panel, const TilePlace& place) {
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
        store_tile<DType::kF32>(totals, args.store, place);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
