// The int8 convolution tiles. Lanes hold result channels. A tile's pixels keep their sums in
// registers through all the segments, and go through all the panels before the next pixels start.
#pragma once

#include "cpu/kernels/int8/store.hpp"

namespace convops::cpu::CONVOPS_ISA {

struct Int8Tile {
    int mr;
    int vectors;
};

// The loops over tiles and panels. Self::sum_tile(args, a, b, initial, sums) makes one tile's sums.
template <class Self, Int8Tile kTile>
struct Int8Loops {
    using Args = Int8ConvArgs;
    static constexpr int kVectors = kTile.vectors;
    static constexpr KernelShape kShape{kTile.mr, int64_t{kVectors} * kLanes, kWordCodes};
    static constexpr KernelTypes kTypes{kTakesSigned ? DType::kS8 : DType::kU8, DType::kS8,
                                        DType::kS32};

    // Deals the rows into the fewest tiles, as evenly as can be.
    static void run(const Args& args) {
        const int64_t tiles = (args.rows + kTile.mr - 1) / kTile.mr;
        const int64_t missing = tiles * kTile.mr - args.rows;
        if (missing <= tiles) {
            run_at_least<kTile.mr>(args, kTile.mr, 0, tiles - missing);
            run_at_least<kTile.mr>(args, kTile.mr - 1, (tiles - missing) * kTile.mr, missing);
            return;
        }
        const int64_t rows = args.rows / tiles;
        const int64_t taller = args.rows % tiles;
        run_at_least<kTile.mr>(args, rows + 1, 0, taller);
        run_at_least<kTile.mr>(args, rows, taller * (rows + 1), tiles - taller);
    }

    // To keep the code small, only some heights are built. The lowest that is enough runs.
    template <int kRows>
    CONVOPS_INLINE static void run_at_least(const Args& args, int64_t rows, int64_t first,
                                            int64_t repeats) {
        constexpr int kLower = int8_tile_below(kRows, kTile.mr);
        if constexpr (kLower > 0) {
            if (rows <= kLower) return run_at_least<kLower>(args, rows, first, repeats);
        }
        if (repeats > 0) run_tiles<kRows>(args, rows, first, repeats);
    }

    template <int kRows>
    [[gnu::noinline]] static void run_tiles(const Args& args, int64_t rows, int64_t first,
                                            int64_t repeats) {
        if (int8_tile_below(kRows, kTile.mr) == kRows - 1) rows = kRows;
        for (; repeats > 0; --repeats, first += rows) {
            const int64_t listed = args.are_evenly_spaced ? 0 : first;
            const int64_t* a_offsets = args.a_rows.list + listed;
            Int8Place place{.row_offsets = args.c_rows.list + listed,
                            .rows = rows,
                            .offset = (first - listed) * args.c_rows.step};
            const std::byte* source = args.a + (first - listed) * args.a_rows.step;
            const std::byte* b = args.b;
            for (; place.column < args.columns; place.column += args.panel_columns) {
                const std::byte* a[kRows];
                CONVOPS_UNROLL
                for (int r = 0; r < kRows; ++r) a[r] = opaque(source + a_offsets[r < rows ? r : 0]);
                Ints sums[kRows][kVectors];
                Self::sum_tile(args, a, b, args.store.initial + place.column, sums);
                const int64_t left = args.columns - place.column;
                place.columns = left < args.panel_columns ? left : args.panel_columns;
                store_sums(sums, args.store, place);
                place.offset += args.panel_columns;
                source += args.a_panel_bytes;
                b += args.b_panel_bytes;
            }
        }
    }
};

template <int kRows, int kVectors>
CONVOPS_INLINE void start_from(const int32_t* initial, Ints (&sums)[kRows][kVectors]) {
    CONVOPS_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] = load<Ints>(initial + i % kVectors * kLanes);
    }
}

template <int kVectors>
CONVOPS_INLINE void add_dots(Ints (&sums)[kVectors], Ints a, const Ints (&b)[kVectors]) {
    CONVOPS_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = add_dot(sums[v], a, b[v]);
}

// Adds a row of the panel times words(row) to each row's sums.
template <int kRows, int kVectors, class Words>
CONVOPS_INLINE void add_step(const std::byte* b, Words words, Ints (&sums)[kRows][kVectors]) {
    Ints weights[kVectors];
    CONVOPS_UNROLL
    for (int v = 0; v < kVectors; ++v) weights[v] = load_weights(b + v * kVectorBytes);
    CONVOPS_UNROLL
    for (int r = 0; r < kRows; ++r) add_dots(sums[r], words(r), weights);
}

// Each word of the source is broadcast against a row of the panel.
template <Int8Tile kTile>
struct Int8Dense : Int8Loops<Int8Dense<kTile>, kTile> {
    static constexpr int kVectors = kTile.vectors;
    static_assert((kTile.mr + 1) * kVectors + 2 <= kRegisters, "the tile would spill");

    template <int kRows>
    CONVOPS_INLINE static void sum_tile(const Int8ConvArgs& args, const std::byte* (&a)[kRows],
                                        const std::byte* panel, const int32_t* initial,
                                        Ints (&sums)[kRows][kVectors]) {
        start_from(initial, sums);
        const std::byte* ahead = args.prefetcher->next;
        const int64_t prefetch_step = args.prefetcher->step;
        const Int8Segment* const end = args.segments + args.segment_count;
        for (const Int8Segment* segment = args.segments; segment != end; ++segment) {
            const std::byte* b = panel + segment->b_offset;
            const int64_t a_end = segment->a_end;
            int64_t k = segment->a_begin;
            do {
                __builtin_prefetch(ahead, 0, 2);
                ahead += prefetch_step;
                add_step(
                    b, [&](int r) CONVOPS_ALWAYS { return splat_word(load<int32_t>(a[r] + k)); },
                    sums);
                b += kVectors * kVectorBytes;
                k = opaque(k + kWordBytes);  // one index for all the rows, not a pointer for each
            } while (k < a_end);
        }
        args.prefetcher->next = ahead;
    }
};

// Makes lane i of `values[v]` what lane i / kCount of the vector i % kCount was, counting on from
// vector to vector.
template <int kCount>
CONVOPS_INLINE void zip_lanes(Ints (&values)[kCount]) {
    const auto zip = []<int kFirst, int... kLane>(
                         Ints a, Ints b, std::integer_sequence<int, kLane...>) CONVOPS_ALWAYS {
        return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kLanes)...);
    };
    constexpr std::make_integer_sequence<int, kLanes> kAll;
    CONVOPS_UNROLL
    for (int round = 1; round < kCount; round *= 2) {
        Ints next[kCount];
        CONVOPS_UNROLL
        for (int i = 0; i < kCount / 2; ++i) {
            next[2 * i] = zip.template operator()<0>(values[i], values[i + kCount / 2], kAll);
            next[2 * i + 1] =
                zip.template operator()<kLanes / 2>(values[i], values[i + kCount / 2], kAll);
        }
        CONVOPS_UNROLL
        for (int i = 0; i < kCount; ++i) values[i] = next[i];
    }
}

// For groups whose size is a power of two, a vector of words holds several groups of the source.
// Lane i of accumulator j is result channel i * kr + j, which is in the group of word i. Step s
// brings word i ^ s to that lane, so one shuffle feeds kr multiplications, and none of them is
// idle.
template <Int8Tile kTile>
struct Int8Narrow : Int8Loops<Int8Narrow<kTile>, kTile> {
    static constexpr int kVectors = kTile.vectors;
    static_assert(kVectors == kWordCodes);
    static_assert((kTile.mr + 1) * kVectors + 3 <= kRegisters, "the tile would spill");

    template <int kRows>
    CONVOPS_INLINE static void sum_tile(const Int8ConvArgs& args, const std::byte* (&a)[kRows],
                                        const std::byte* panel, const int32_t* initial,
                                        Ints (&sums)[kRows][kVectors]) {
        Ints mixed[kRows][kVectors] = {};
        const Int8Segment* const end = args.segments + args.segment_count;
        for (const Int8Segment* segment = args.segments; segment != end; ++segment) {
            const std::byte* b = panel + segment->b_offset;
            const int64_t k = segment->a_begin;
            const int64_t steps = (segment->a_end - k) / kWordBytes;
            for (int32_t step = 0; step < steps; ++step, b += kVectors * kVectorBytes) {
                const Ints partners = lane_numbers() ^ step;
                const int64_t at = opaque(k);  // so that the loads stay in the loop
                add_step(
                    b,
                    [&](int r)
                        CONVOPS_ALWAYS { return as<Ints>(permute(load(a[r] + at), partners)); },
                    mixed);
            }
        }
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            Ints row[kVectors];
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) row[v] = mixed[r][v];
            zip_lanes(row);
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                sums[r][v] = wrapping_add(row[v], load<Ints>(initial + v * kLanes));
            }
        }
    }
};

// Each lane has words of its own, which hold taps from kr rows of the image.
template <Int8Tile kTile>
struct Int8Depthwise : Int8Loops<Int8Depthwise<kTile>, kTile> {
    static constexpr int kVectors = kTile.vectors;
    static_assert(kTile.mr * kVectors + 3 <= kRegisters, "the tile would spill");

    template <int kRows>
    CONVOPS_INLINE static void sum_tile(const Int8ConvArgs& args, const std::byte* (&a)[kRows],
                                        const std::byte* b, const int32_t* initial,
                                        Ints (&sums)[kRows][kVectors]) {
        start_from(initial, sums);
        const Int8Segment* const end = args.segments + args.segment_count;
        for (const Int8Segment* segment = args.segments; segment != end; ++segment) {
            const int64_t k = segment->a_begin;
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v, b += kVectorBytes) {
                const Ints weights = load_weights(b);
                CONVOPS_UNROLL
                for (int r = 0; r < kRows; ++r) {
                    sums[r][v] =
                        add_dot(sums[r][v], load<Ints>(a[r] + k + v * kVectorBytes), weights);
                }
            }
        }
    }
};

inline void initial_sums(const InitialSumsArgs& args) {
    const std::byte* panel = args.weight_sums;
    for (int64_t first = 0; first < args.columns; first += args.panel_columns) {
        for (int64_t c = 0; c < args.panel_columns; c += kLanes) {
            Ints sum{};
            for (int64_t i = 0; i < args.row_count; ++i) {
                sum = wrapping_add(sum, load<Ints>(panel + args.rows[i] + c * kWordBytes));
            }
            const Ints bias = args.bias ? load<Ints>(args.bias + first + c) : Ints{};
            store_vector(minus_product(bias, sum, splat_word(args.zero_point)),
                         args.initial + first + c);
        }
        panel += args.b_panel_bytes;
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
