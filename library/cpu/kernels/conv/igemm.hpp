// Three ways to fill a vector's lanes for a IgemmArgs. Each holds a tile of pixels in registers
// through all of its segments, and reads the source where it lies.
#pragma once

#include "cpu/kernels/data/reduce.hpp"
#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <int kRows>
CONVOPS_INLINE void point_at_pixels(const IgemmArgs& args, int64_t first,
                                    const float* (&a)[kRows]) {
    CONVOPS_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = args.a + args.a_offsets[first + r];
}

// Lanes hold result channels: each source value is broadcast against a panel b[k][column].
template <int kVectors, class Lanes>
struct BroadcastTiles {
    static constexpr int kWidth = kVectors * kLanes;
    static constexpr int kSteps = kVectors * kLanes >= 64 ? 2 : 4;  // to a turn of the loop

    template <int kRows>
    CONVOPS_INLINE static void step(const float* (&a)[kRows], int64_t k, const float* b,
                                    Vec (&sums)[kRows][kVectors]) {
        Vec weights[kVectors];
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) weights[v] = load(b + v * kLanes);
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            if constexpr (kVectors == 1) {
                Lanes::accumulate_broadcast(sums[r][0], a[r] + k, weights[0]);
            } else {
                const Vec value = Lanes::broadcast(a[r] + k);
                CONVOPS_UNROLL
                for (int v = 0; v < kVectors; ++v) Lanes::accumulate(sums[r][v], value, weights[v]);
            }
        }
    }

    // Rounding a tile at a time overlaps the next tile's products.
    template <DType kDtype>
    [[gnu::noinline]] static void round_rows(const IgemmArgs& args, int64_t first, int rows,
                                             const Vec* sums) {
        const int64_t columns = args.columns;
        for (int r = 0; r < rows; ++r, sums += kVectors) {
            uint16_t* row = args.narrow_c + args.c_offsets[first + r];
            if (columns == kWidth) {
                CONVOPS_UNROLL
                for (int v = 0; v < kVectors; ++v) {
                    Codec<kDtype>::write(sums[v], row + v * kLanes, kLanes);
                }
                continue;
            }
            for (int64_t c = 0; c < columns; c += kLanes) {
                Codec<kDtype>::write(sums[c / kLanes], row + c, columns - c);
            }
        }
    }

    template <int kRows>
    CONVOPS_INLINE static void round_tile(const IgemmArgs& args, int64_t first,
                                          Vec (&sums)[kRows][kVectors]) {
        Vec spilled[kRows * kVectors];
        CONVOPS_UNROLL
        for (int i = 0; i < kRows * kVectors; ++i) spilled[i] = sums[i / kVectors][i % kVectors];
        args.narrow_dtype == DType::kF16 ? round_rows<DType::kF16>(args, first, kRows, spilled)
                                         : round_rows<DType::kBF16>(args, first, kRows, spilled);
    }

    template <int kRows>
    [[gnu::noinline]] static void run(const IgemmArgs& args, int64_t first, int64_t repeats) {
        for (; repeats > 0; --repeats, first += kRows) {
            const float* a[kRows];
            point_at_pixels(args, first, a);
            const auto row_start = [&](int r) { return args.c + args.c_offsets[first + r]; };
            if (!args.narrow_c) prefetch_tile<kRows, kVectors>(row_start);
            // Successive tiles take turns at the cache lines that one turn of the loop reads.
            constexpr uint32_t kLines = (kSteps * kWidth + kMaxLanes - 1) / kMaxLanes;
            const int64_t ahead =
                args.b_ahead + static_cast<uint32_t>(first / kRows) % kLines * kMaxLanes;
            Vec sums[kRows][kVectors] = {};
            for (int64_t s = 0; s < args.segment_count; ++s) {
                const Segment segment = args.segments[s];
                const float* b = args.b + segment.b_offset;
                const int64_t end = segment.a_offset + segment.depth;
                int64_t k = segment.a_offset;
                for (; k + kSteps <= end; k += kSteps, b += kSteps * kWidth) {
                    __builtin_prefetch(b + ahead, 0, 2);
                    CONVOPS_UNROLL
                    for (int i = 0; i < kSteps; ++i) step(a, k + i, b + i * kWidth, sums);
                }
                _Pragma("GCC unroll 1") for (; k < end; ++k, b += kWidth) step(a, k, b, sums);
            }
            args.narrow_c ? round_tile(args, first, sums)
                          : store_or_add_tile(sums, args.columns, args.accumulate, row_start);
        }
    }
};

template <Tile kTile>
struct Broadcast {
    using Args = IgemmArgs;

    static void run(const Args& args) {
        for_even_tiles<kTile.rows, BroadcastTiles<kTile.vectors, Floats>>(args, args.pixels);
    }
};

#ifdef CONVOPS_ISA_PAIRS
template <Tile kTile>
struct PairBroadcast {
    using Args = IgemmArgs;

    static void run(const Args& args) {
        for_even_tiles<kTile.rows, BroadcastTiles<kTile.vectors, Pairs>>(args, args.pixels);
    }
};
#endif

// For few result channels, lanes hold source channels: a panel b[k / lanes][column][k % lanes] has
// one accumulator for each of its columns, whose lanes are summed at the end.
template <int kColumns>
struct DotTiles {
    template <int kRows>
    [[gnu::noinline]] static void run(const IgemmArgs& args, int64_t first, int64_t repeats) {
        for (; repeats > 0; --repeats, first += kRows) {
            const float* a[kRows];
            point_at_pixels(args, first, a);
            Vec sums[kRows][kColumns] = {};
            for (int64_t s = 0; s < args.segment_count; ++s) {
                const Segment segment = args.segments[s];
                const float* b = args.b + segment.b_offset;
                const int64_t end = segment.a_offset + segment.depth;
                int64_t k = segment.a_offset;
                for (; k + kLanes <= end; k += kLanes, b += kColumns * kLanes) {
                    step(a, k, kLanes, b, sums);
                }
                if (k < end) step(a, k, end - k, b, sums);
            }
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) {
                store_or_add(Reducer<Reduction::kSum>::across_lanes(sums[r]),
                             args.c + args.c_offsets[first + r], args.columns, args.accumulate);
            }
        }
    }

    template <int kRows>
    CONVOPS_INLINE static void step(const float* (&a)[kRows], int64_t k, int64_t count,
                                    const float* b, Vec (&sums)[kRows][kColumns]) {
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            const Vec values = count == kLanes ? load(a[r] + k) : load_n(a[r] + k, count);
            CONVOPS_UNROLL
            for (int c = 0; c < kColumns; ++c) {
                sums[r][c] = fma(values, load(b + c * kLanes), sums[r][c]);
            }
        }
    }
};

template <Tile kTile>
struct Dot {
    using Args = IgemmArgs;

    static void run(const Args& args) {
        for_even_tiles<kTile.rows, DotTiles<kTile.vectors>>(args, args.pixels);
    }
};

// For groups of 2, 4, 8 or 16 channels, lanes hold source channels of several groups. Accumulator j
// gathers in lane i what source channel i gives to result channel i ^ j, from a panel b[j][i]. Only
// the finished sums are shuffled, so the loop over the taps is all multiply-adds. A segment's depth
// is the size of a group, and a whole vector of source channels can be read.
template <int kShifts>
struct ButterflyTiles {
    template <int kRows>
    [[gnu::noinline]] static void run(const IgemmArgs& args, int64_t first, int64_t repeats) {
        const int64_t group_size = args.segment_count > 0 ? args.segments[0].depth : kShifts;
        for (; repeats > 0; --repeats, first += kRows) {
            const float* a[kRows];
            point_at_pixels(args, first, a);
            for (int32_t shift = 0; shift < group_size; shift += kShifts) {
                Vec sums[kRows][kShifts] = {};
                for (int64_t s = 0; s < args.segment_count; ++s) {
                    const Segment segment = args.segments[s];
                    DotTiles<kShifts>::step(a, segment.a_offset, kLanes,
                                            args.b + segment.b_offset + shift * kLanes, sums);
                }
                Vec totals[kRows][1];
                CONVOPS_UNROLL
                for (int j = 0; j < kShifts; ++j) {
                    const Ints partners = lane_numbers() ^ (shift + j);
                    CONVOPS_UNROLL
                    for (int r = 0; r < kRows; ++r) {
                        const Vec shuffled = permute(sums[r][j], partners);
                        totals[r][0] = j == 0 ? shuffled : totals[r][0] + shuffled;
                    }
                }
                store_or_add_tile(totals, args.columns, args.accumulate || shift > 0,
                                  [&](int r) { return args.c + args.c_offsets[first + r]; });
            }
        }
    }
};

template <Tile kTile>
struct Butterfly {
    using Args = IgemmArgs;

    static void run(const Args& args) {
        for_even_tiles<kTile.rows, ButterflyTiles<kTile.vectors>>(args, args.pixels);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
