// The tiles of the indirect GEMM for codes. Lanes hold result channels.
#pragma once

#include "cpu/kernels/conv/igemm.hpp"
#include "cpu/kernels/int8/store.hpp"

namespace convops::cpu::CONVOPS_ISA {

using Code = Codes::A;

template <class Self, GemmTile kTile, class Products = Codes>
struct Int8Tile : IgemmLoops<Self, Code, Code> {
    static constexpr KernelTypes kTypes = Products::kTypes;
    static constexpr KernelShape kShape{kTile.mr, int64_t{kTile.vectors} * kLanes, Products::kKr};
};

template <int kRows, int kVectors>
CONVOPS_INLINE void start_from(const int32_t* initial, Vec (&sums)[kRows][kVectors]) {
    CONVOPS_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] = load(initial + i % kVectors * kLanes);
    }
}

template <GemmTile kTile, class Products = Codes>
struct Int8Dense : Int8Tile<Int8Dense<kTile, Products>, kTile, Products> {
    static constexpr KernelReads kReads = BroadcastLoop<kTile, Products>::kReads;

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const Code* (&a)[kRows],
                                    const Code* panel, const TilePlace& place) {
        Vec sums[kRows][kTile.vectors];
        start_from(args.requantized.initial + place.first_column, sums);
        BroadcastLoop<kTile, Products>::add_segments(args, a, panel, place, sums);
        store_sums(sums, args.requantized, place);
    }
};

// Makes lane i of `values[v]` what lane i / kCount of the vector i % kCount was, counting on from
// vector to vector.
template <int kCount>
CONVOPS_INLINE void zip_lanes(Vec (&values)[kCount]) {
    const auto zip = []<int kFirst, int... kLane>(
                         Vec a, Vec b, std::integer_sequence<int, kLane...>) CONVOPS_ALWAYS {
        return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kLanes)...);
    };
    constexpr std::make_integer_sequence<int, kLanes> kAll;
    CONVOPS_UNROLL
    for (int round = 1; round < kCount; round *= 2) {
        Vec next[kCount];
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
template <GemmTile kTile>
struct Int8Narrow : Int8Tile<Int8Narrow<kTile>, kTile> {
    static_assert(kTile.vectors == kWordCodes);
    static_assert((kTile.mr + 1) * kWordCodes + 3 <= kRegisters, "the tile would spill");

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const Code* (&a)[kRows],
                                    const Code* panel, const TilePlace& place) {
        Vec sums[kRows][kWordCodes] = {};
        for (const Segment& segment : std::span(args.segments, args.segment_count)) {
            const Code* b = panel + segment.b_offset;
            for (int32_t step = 0; step * kWordCodes < segment.depth; ++step) {
                const Ints partners = lane_numbers() ^ step;
                const int64_t k = opaque(segment.a_offset);  // so that the loads stay in the loop
                Vec weights[kWordCodes];
                CONVOPS_UNROLL
                for (Vec& vector : weights) {
                    vector = Codes::load_b(b);
                    b += kLanes * kWordCodes;
                }
                CONVOPS_UNROLL
                for (int r = 0; r < kRows; ++r) {
                    accumulate_row<Codes>(sums[r], permute(load(a[r] + k), partners), weights);
                }
            }
        }
        const int32_t* initial = args.requantized.initial + place.first_column;
        Vec ordered[kRows][kWordCodes];
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            Vec row[kWordCodes];
            CONVOPS_UNROLL
            for (int v = 0; v < kWordCodes; ++v) row[v] = sums[r][v];
            zip_lanes(row);
            CONVOPS_UNROLL
            for (int v = 0; v < kWordCodes; ++v) {
                ordered[r][v] =
                    as<Vec>(wrapping_add(as<Ints>(row[v]), load<Ints>(initial + v * kLanes)));
            }
        }
        store_sums(ordered, args.requantized, place);
    }
};

// Each lane has words of its own, which hold taps from kr rows of the image.
template <GemmTile kTile>
struct Int8Depthwise : Int8Tile<Int8Depthwise<kTile>, kTile> {
    static_assert(kTile.mr * kTile.vectors + 3 <= kRegisters, "the tile would spill");

    template <int kRows>
    CONVOPS_INLINE static void tile(const IgemmArgs& args, const Code* (&a)[kRows], const Code* b,
                                    const TilePlace& place) {
        constexpr int kVectorCodes = kLanes * kWordCodes;
        Vec sums[kRows][kTile.vectors];
        start_from(args.requantized.initial + place.first_column, sums);
        for (const Segment& segment : std::span(args.segments, args.segment_count)) {
            CONVOPS_UNROLL
            for (int v = 0; v < kTile.vectors; ++v, b += kVectorCodes) {
                const Vec weights = Codes::load_b(b);
                CONVOPS_UNROLL
                for (int r = 0; r < kRows; ++r) {
                    Codes::accumulate(sums[r][v], load(a[r] + segment.a_offset + v * kVectorCodes),
                                      weights);
                }
            }
        }
        store_sums(sums, args.requantized, place);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
