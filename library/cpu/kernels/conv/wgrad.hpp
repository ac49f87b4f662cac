// The kernel that sums over pixels. Each call starts its sums from zero and adds them to memory at
// the end, so a long reduction is summed in two levels.
#pragma once

#include "cpu/kernels/conv/products.hpp"
#include "cpu/kernels/conv/tile_store.hpp"

namespace convops::cpu::CONVOPS_ISA {

// A sum of outer products: lanes hold channels of b, and channels of a are broadcast.
template <GemmTile kTile, class Products = Floats>
struct Outer {
    using Args = WgradArgs;
    using Word = LaneBits;
    static constexpr int kVectors = kTile.vectors;
    static constexpr int kNr = kVectors * kLanes;
    static constexpr int kKr = Products::kKr;
    static constexpr int kUnroll = kNr * kLaneBytes >= 256 ? 2 : 4;
    static constexpr KernelTypes kTypes = Products::kTypes;
    static constexpr KernelShape kShape{kTile.mr, kNr, kKr};
    static_assert(kTile.fits_registers(), "the tile would spill");

    // From row kFirst on, as many rows at a time as one load can bring.
    template <int kFirst, int kRows>
    CONVOPS_INLINE static void add_rows_by_lane(const Word* a, const Vec (&values)[kVectors],
                                                Vec (&sums)[kRows][kVectors]) {
        constexpr int kCount = std::min<int>(std::bit_floor(unsigned{kRows - kFirst}), kLanes);
        const Vec words = load_first_bytes<kCount * kLaneBytes>(a + kFirst);
        for_each_constant<kCount>([&]<int kLane>() CONVOPS_ALWAYS {
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                accumulate_lane<Products, kLane>(sums[kFirst + kLane][v], words, values[v]);
            }
        });
        if constexpr (kFirst + kCount < kRows) add_rows_by_lane<kFirst + kCount>(a, values, sums);
    }

    // The last step of an odd number of pixels takes only the first of each pair.
    template <bool kIsOdd = false, int kRows>
    CONVOPS_INLINE static void step(const Word* a, const Word* b, Vec (&sums)[kRows][kVectors]) {
        constexpr Word kKept = kIsOdd ? 0xffff : ~Word{};
        Vec values[kVectors];
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) values[v] = as<Vec>(load<Bits>(b + v * kLanes) & kKept);
        if constexpr (kMultipliesByLane && !kIsOdd) return add_rows_by_lane<0>(a, values, sums);
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            if constexpr (kVectors == 1 && !kIsOdd) {
                add_broadcast_product(
                    sums[r][0], reinterpret_cast<const typename Products::A*>(a + r), values[0]);
                continue;
            }
            const Vec factor = as<Vec>(as<Bits>(broadcast_word(a + r)) & kKept);
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) Products::accumulate(sums[r][v], factor, values[v]);
        }
    }

    template <int kRows>
    CONVOPS_INLINE static void sum_segment(const Args& args, const Word* a, const Word* b,
                                           int64_t left, Vec (&sums)[kRows][kVectors]) {
        // Whole tiles between two panels are the usual case, whose steps are constants.
        if (kRows == kTile.mr && args.a_step == kRows && args.b_step == kNr) {
            constexpr int kPixels = kUnroll * kKr;
            for (; left >= kPixels; left -= kPixels, a += kPixels * kRows, b += kPixels * kNr) {
                CONVOPS_UNROLL
                for (int i = 0; i < kPixels; i += kKr) step(a + i * kRows, b + i * kNr, sums);
            }
        }
        const int64_t a_step = kKr * args.a_step;
        const int64_t b_step = kKr * args.b_step;
        CONVOPS_ROLLED
        for (; left >= kKr; left -= kKr, a += a_step, b += b_step) step(a, b, sums);
        if (kKr > 1 && left > 0) step<true>(a, b, sums);
    }

    template <int kRows>
    [[gnu::noinline]] static void run(const Args& args, int64_t first, int64_t repeats) {
        const int64_t tile_step = args.a_panel_step != 0 ? args.a_panel_step : kRows;
        const Word* a = static_cast<const Word*>(args.a) +
                        (args.a_panel_step != 0 ? first / kTile.mr * tile_step : first);
        const TileStore store{.c = args.c.data, .dtype = kRealDtype, .accumulate = args.accumulate};
        for (; repeats > 0; --repeats, first += kRows, a += tile_step) {
            int64_t offsets[kRows];
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) offsets[r] = (first + r) * args.c.pitch;
            prefetch_tile<kRealDtype, kRows, kVectors>(store.c, offsets);
            Vec sums[kRows][kVectors] = {};
            for (int64_t s = 0; s < args.segment_count; ++s) {
                const Segment& segment = args.segments[s];
                sum_segment(args, a + segment.a_offset,
                            static_cast<const Word*>(args.b) + segment.b_offset, segment.depth,
                            sums);
            }
            store_tile<kRealDtype>(sums, store, {offsets, first, kRows, 0, args.c.columns});
        }
    }

    static void run(const Args& args) {
        if (args.a_panel_step == 0) return for_even_tiles<kTile.mr, Outer>(args, args.c.rows);
        const int64_t whole = args.c.rows / kTile.mr;
        run_tiles<kTile.mr, Outer>(args, kTile.mr, 0, whole);
        run_tiles<kTile.mr, Outer>(args, args.c.rows % kTile.mr, whole * kTile.mr, 1);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
