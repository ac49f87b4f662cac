// The inner loop of the tiles whose lanes hold result channels, for any Products: each word of the
// source is broadcast, or taken from its lane, against a row of a panel b[k / kr][column][kr].
#pragma once

#include "cpu/kernels/conv/products.hpp"
#include "cpu/kernels/conv/tile_store.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <int kRows>
CONVOPS_INLINE uint32_t tile_number(int64_t first_row) {
    return static_cast<uint32_t>(first_row) / kRows;
}

// A tile prefetches one of kTurns stretches of the same terms of the next call's weights, and tile
// t takes stretch t % kTurns. Memory serves that faster than every few lines of it all.
template <class B, int kNr, int kIterationTerms>
class WeightPrefetcher {
public:
    CONVOPS_INLINE WeightPrefetcher(const IgemmArgs& args, const B* b, int64_t terms, uint32_t tile)
        : ahead_(reinterpret_cast<const char*>(b) + args.b_prefetch_bytes +
                 terms * (tile % kTurns * kTurnBytes)) {}

    CONVOPS_INLINE void fetch_iteration() {
        CONVOPS_UNROLL
        for (int i = 0; i < kPrefetches; ++i) {
            __builtin_prefetch(ahead_ + i * kCacheLineBytes, 0, 2);
        }
        ahead_ += kIterationTerms * kTurnBytes;
    }

private:
    static constexpr uint32_t kIterationBytes = kIterationTerms * kNr * sizeof(B);
    static constexpr int kPrefetches = ceil_div(kIterationBytes, 8 * kCacheLineBytes);
    static constexpr uint32_t kTurns = ceil_div(kIterationBytes, kPrefetches* kCacheLineBytes);
    static constexpr int64_t kTurnBytes =  // for a term
        ceil_div(kIterationBytes, kIterationTerms* kTurns);

    const char* ahead_;
};

template <GemmTile kTile, class Products>
struct BroadcastLoop {
    using A = typename Products::A;
    using B = typename Products::B;
    static constexpr KernelReads kReads{};
    static constexpr int kVectors = kTile.vectors;
    static constexpr int kNr = (kVectors + kTile.spare_vectors) * kLanes;  // of a panel
    static constexpr int kKr = Products::kKr;
    static constexpr int kUnroll =
        (kMultipliesByLane ? kLanes : 4) * kKr;  // terms of one iteration
    static constexpr int64_t kTermBytes = sizeof(A);
    static constexpr bool kSumsFloats = is_float(Products::kTypes.accumulator);
#ifdef CONVOPS_HAS_INT16_ROW_ASM
    static constexpr bool kHasInt16RowAsm =
        Products::kTypes.multiplier == Multiplier::kShortProducts && kVectors > 1;
#else
    static constexpr bool kHasInt16RowAsm = false;
#endif
    static_assert(kHasInt16RowAsm ? kTile.mr * kVectors + 4 <= kRegisters : kTile.fits_registers(),
                  "the tile would spill");
    static_assert(!kMultipliesByLane || kTile.spare_vectors == 0);
    static_assert(!kMultipliesByLane || kTile.mr * kVectors + kTile.mr + 2 <= kRegisters,
                  "the tile would spill, with a vector of each row");

    // The steps of the words in kBytes of each row, from byte `at` on.
    template <int kBytes, int kRows>
    CONVOPS_INLINE static void step_by_lane(const A* (&a)[kRows], int64_t at, const B* b,
                                            Vec (&sums)[kRows][kVectors]) {
        Vec words[kRows];
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            words[r] = load_first_bytes<kBytes>(reinterpret_cast<const char*>(a[r]) + at);
        }
        // Two vectors of B are one load, unless they are converted, which takes registers.
        constexpr bool kConverts =
            sizeof(B) != sizeof(A) || Products::kTypes.multiplier == Multiplier::kShortProducts;
        constexpr int kTogether = kConverts ? 1 : 2;
        constexpr int kCount = ceil_div(kBytes, kLaneBytes) * kVectors;
        Vec weights[kTogether];
        for_each_constant<kCount>([&]<int kIndex>() CONVOPS_ALWAYS {
            if constexpr (kIndex % kTogether == 0) {
                CONVOPS_UNROLL
                for (int i = 0; i < kTogether && kIndex + i < kCount; ++i) {
                    weights[i] = Products::load_b(b + (kIndex + i) * kLanes * kKr);
                }
            }
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) {
                accumulate_lane<Products, kIndex / kVectors>(sums[r][kIndex % kVectors], words[r],
                                                             weights[kIndex % kTogether]);
            }
        });
    }

    // Past the end of a segment, B has zeros. Those would not cancel a NaN, so the last step of an
    // odd number of bf16 terms reads half a word.
    template <bool kReadsHalf = false, int kRows>
    CONVOPS_INLINE static void step(const A* (&a)[kRows], int64_t k, const B* b,
                                    Vec (&sums)[kRows][kVectors]) {
        if constexpr (kMultipliesByLane) {
            return step_by_lane<kLaneBytes / (kReadsHalf ? 2 : 1)>(a, k * kTermBytes, b, sums);
        }
        Vec weights[kVectors];
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) weights[v] = Products::load_b(b + v * kLanes * kKr);
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            if constexpr (kHasInt16RowAsm) {
                add_int16_row(sums[r], a[r] + k, weights[0], weights[1], b);
            } else if constexpr (kReadsHalf) {
                accumulate_row<Products>(sums[r], as<Vec>(Bits{} + load<uint16_t>(a[r] + k)),
                                         weights);
            } else if constexpr (kVectors == 1 && kSumsFloats) {
                add_broadcast_product(sums[r][0], a[r] + k, weights[0]);
            } else {
                accumulate_row<Products>(sums[r], broadcast_word(a[r] + k), weights);
            }
        }
    }

    // Adds the terms from `k` up to `end`, and returns where it has left the rows.
    template <int kRows>
    CONVOPS_INLINE static int64_t add_terms(const IgemmArgs& args, const A* (&a)[kRows], int64_t k,
                                            int64_t end, const B* b, int64_t first_row,
                                            Vec (&sums)[kRows][kVectors]) {
        WeightPrefetcher<B, kNr, kUnroll> prefetcher(args, b, end - k,
                                                     tile_number<kRows>(first_row));
        const auto iterate = [&]() CONVOPS_ALWAYS {
            prefetcher.fetch_iteration();
            CONVOPS_UNROLL
            for (int i = 0; i < kUnroll; i += kKr) step(a, index(k) + i, b + i * kNr, sums);
            move_rows(a, kUnroll);
            k = opaque(k + kUnroll);
            b += kUnroll * kNr;
        };
        if constexpr (Products::kTypes.a == DType::kFixed16) {  // has zeros up to a whole iteration
            do {  // NOLINT(bugprone-infinite-loop): iterate() moves k
                iterate();
            } while (k < end);
            return k;
        } else if constexpr (kMultipliesByLane) {
            // An index in bytes needs no shift, which counts on a core that decodes few at a time.
            const int64_t whole_terms = (end - k) & -kUnroll;
            const int64_t stop = (k + whole_terms) * kTermBytes;
            for (int64_t at = k * kTermBytes; at != stop; at = opaque(at + kUnroll * kTermBytes)) {
                prefetcher.fetch_iteration();
                step_by_lane<kUnroll * kTermBytes>(a, at, b, sums);
                b += kUnroll * kNr;
            }
            k += whole_terms;
        } else {
            while (k + kUnroll <= end) iterate();
        }
        CONVOPS_ROLLED
        for (; k + (kSumsFloats ? kKr : 1) <= end; k += kKr, b += kKr * kNr) {
            step(a, index(k), b, sums);
            move_rows(a, kKr);
        }
        if constexpr (kSumsFloats && kKr > 1) {
            if (k < end) step<true>(a, index(k), b, sums);
        }
        return k;
    }

    template <int kRows>
    CONVOPS_INLINE static void add_segments(const IgemmArgs& args, const A* (&a)[kRows],
                                            const B* panel, const TilePlace& place,
                                            Vec (&sums)[kRows][kVectors]) {
        if (args.segment_count > 0) move_rows(a, args.segments[0].a_offset);
        for (int64_t s = 0; s < args.segment_count; ++s) {
            const auto [a_offset, b_offset, depth] = args.segments[s];
            assert(b_offset % (kKr * kNr) == 0);
            const int64_t k = add_terms(args, a, a_offset, a_offset + depth, panel + b_offset,
                                        place.first_row, sums);
            move_rows(a, (s + 1 < args.segment_count ? args.segments[s + 1].a_offset : 0) - k);
        }
    }

private:
    // The rows of most tiles share an index. An AVX-512 tile of one vector broadcasts within its
    // multiply-adds, where Intel's decoders split an indexed operand off, so it moves its pointers.
    static constexpr bool kMovesRows = kVectors == 1 && kRegisterBytes == 64 && kSumsFloats;

    static constexpr int64_t index(int64_t k) { return kMovesRows ? 0 : k; }

    template <int kRows>
    CONVOPS_INLINE static void move_rows(const A* (&a)[kRows], int64_t terms) {
        if constexpr (kMovesRows) {
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) a[r] = opaque(a[r] + terms);
        }
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
