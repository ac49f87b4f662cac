// The inner loop for smmla and bfmmla. Each multiplies two words of each of two rows by those of
// two columns, into 2x2 sums.
//
// A panel has a column's two words together. The source does not have two rows together, and a
// shuffle takes the place of a product in the pipes. So a tile interleaves its rows into scratch
// memory once, for all the panels of a call.
#pragma once

#include "cpu/kernels/conv/broadcast_loop.hpp"

namespace convops::cpu::CONVOPS_ISA {

// The Products that do the work of two of `Dots`, on the same types.
template <class Dots>
struct Matrices {
    using A = typename Dots::A;
    using B = typename Dots::B;
    static constexpr bool kSumsFloats = Dots::kTypes.accumulator == DType::kF32;
    static constexpr KernelTypes kTypes{
        Dots::kTypes.a, Dots::kTypes.b, Dots::kTypes.accumulator,
        kSumsFloats ? Multiplier::kBf16Matrices : Multiplier::kIntegerMatrices};
    static constexpr int kKr = 2 * Dots::kKr;

    CONVOPS_INLINE static void accumulate(Vec& square, Vec rows, Vec columns) {
        Vec sums = square;  // GCC keeps an array in memory if an asm writes its elements
        if constexpr (kSumsFloats) {
            asm("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(rows), "w"(columns));
        } else {
            asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(columns));
        }
        square = sums;
    }
};

// Makes one vector of the two first halves, and one of the two second halves.
CONVOPS_INLINE void transpose_halves(Vec a, Vec b, Vec& firsts, Vec& seconds) {
    using Halves = uint64_t __attribute__((vector_size(kVectorBytes)));
    firsts = as<Vec>(__builtin_shufflevector(as<Halves>(a), as<Halves>(b), 0, 2));
    seconds = as<Vec>(__builtin_shufflevector(as<Halves>(a), as<Halves>(b), 1, 3));
}

template <GemmTile kTile, class Dots>
struct BroadcastLoop<kTile, Matrices<Dots>> {
    static constexpr KernelReads kReads{.square_side = 2};
    using Products = Matrices<Dots>;
    using A = typename Products::A;
    using B = typename Products::B;
    static constexpr int kVectors = kTile.vectors;
    static constexpr int kNr = kVectors * kLanes;
    static constexpr int kKr = Products::kKr;
    static constexpr int kUnroll = 4 * kKr;  // terms of one iteration
    static_assert(kTile.mr % 2 == 0, "the scratch memory has room for mr rows");
    static_assert(kTile.mr * kVectors + kTile.mr / 2 + 1 <= kRegisters, "the tile would spill");

    // An odd last row is paired with itself.
    template <int kRows>
    CONVOPS_INLINE static void add_segments(const IgemmArgs& args, const A* (&a)[kRows],
                                            const B* panel, const TilePlace& place,
                                            Vec (&sums)[kRows][kVectors]) {
        constexpr int kRowPairs = ceil_div(kRows, 2);
        if (place.first_column == 0 || args.a_panel_step != 0) interleave_rows(args, a);
        Vec squares[kRowPairs][2 * kVectors];
        for_each_square<kRows>([&](int r, int next, int v) CONVOPS_ALWAYS {
            transpose_halves(sums[r][v], sums[next][v], squares[r / 2][2 * v],
                             squares[r / 2][2 * v + 1]);
        });
        const std::byte* rows = args.scratch;
        for (const Segment& segment : std::span(args.segments, args.segment_count)) {
            const B* b = panel + segment.b_offset;
            int64_t left = segment.depth;
            WeightPrefetcher<B, kNr, kUnroll> prefetcher(args, b, left,
                                                         tile_number<kRows>(place.first_row));
            for (; left >= kUnroll; left -= kUnroll) {
                prefetcher.fetch_iteration();
                CONVOPS_UNROLL
                for (int i = 0; i < kUnroll; i += kKr) step(rows, b, squares);
            }
            CONVOPS_ROLLED
            for (; left > 0; left -= kKr) step(rows, b, squares);
        }
        for_each_square<kRows>([&](int r, int next, int v) CONVOPS_ALWAYS {
            transpose_halves(squares[r / 2][2 * v], squares[r / 2][2 * v + 1], sums[r][v],
                             sums[next][v]);
        });
    }

private:
    static constexpr int kStepBytes = kKr * sizeof(A);  // of a row

    // Calls visit(row, its partner, vector).
    template <int kRows, class Visit>
    CONVOPS_INLINE static void for_each_square(Visit visit) {
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; r += 2) {
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) visit(r, r + 1 < kRows ? r + 1 : r, v);
        }
    }

    template <int kRowPairs>
    CONVOPS_INLINE static void step(const std::byte*& rows, const B*& b,
                                    Vec (&squares)[kRowPairs][2 * kVectors]) {
        Vec pairs[kRowPairs];
        // With `load`, GCC would make one ldp of two, which is three micro-operations.
        CONVOPS_UNROLL
        for (int p = 0; p < kRowPairs; ++p, rows += kVectorBytes) {
            pairs[p] = load_first_bytes<kVectorBytes>(rows);
        }
        CONVOPS_UNROLL
        for (int c = 0; c < 2 * kVectors; ++c, b += 2 * kKr) {
            const Vec columns = load(b);
            CONVOPS_UNROLL
            for (int p = 0; p < kRowPairs; ++p) {
                Products::accumulate(squares[p][c], pairs[p], columns);
            }
        }
    }

    // Writes [step][row][kr], with zeros past the end of a segment.
    template <int kRows>
    CONVOPS_INLINE static void interleave_rows(const IgemmArgs& args, const A* (&a)[kRows]) {
        constexpr int kEvenRows = round_up(kRows, 2);
        constexpr int kPitchBytes = kEvenRows * kStepBytes;
        // Codes are read by whole words, and bf16 is not.
        constexpr int64_t kGrainTerms = Products::kSumsFloats ? 1 : Dots::kKr;
        std::byte* to = args.scratch;
        for (const Segment& segment : std::span(args.segments, args.segment_count)) {
            int64_t k = segment.a_offset;
            const int64_t end = k + ((segment.depth + kGrainTerms - 1) & -kGrainTerms);
            // Two steps, or one, of which the first kBytes of each row are read.
            const auto copy = [&]<int kBytes>() CONVOPS_ALWAYS {
                CONVOPS_UNROLL
                for (int r = 0; r < kRows; r += 2) {
                    Vec first;
                    Vec second;
                    transpose_halves(load_first_bytes<kBytes>(a[r] + k),
                                     load_first_bytes<kBytes>(a[r + 1 < kRows ? r + 1 : r] + k),
                                     first, second);
                    store_vector(first, to + r * kStepBytes);
                    if (kBytes > kStepBytes) {
                        store_vector(second, to + kPitchBytes + r * kStepBytes);
                    }
                }
                k += kBytes / sizeof(A);
                to += ceil_div(kBytes, kStepBytes) * kPitchBytes;
            };
            while (end - k >= 2 * kKr) copy.template operator()<2 * kStepBytes>();
            if (end - k >= kKr) copy.template operator()<kStepBytes>();
            if (end - k >= Dots::kKr) copy.template operator()<kWordBytes>();
            if constexpr (Products::kSumsFloats) {
                if (segment.depth % kKr == 1) copy.template operator()<sizeof(A)>();
                if (segment.depth % kKr != 3) continue;
                CONVOPS_UNROLL
                for (int r = 0; r < kEvenRows; ++r) {  // the third term joins the word before it
                    std::memcpy(to - kPitchBytes + r * kStepBytes + kWordBytes,
                                a[r < kRows ? r : r - 1] + k, sizeof(A));
                }
            }
        }
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
