// Sums and maxima down the columns or along the rows of a block.
#pragma once

#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <Reduction kReduction>
struct Reducer {
    CONVOPS_INLINE static Vec identity() {
        return kReduction == Reduction::kSum ? Vec{} : splat(-__builtin_inff());
    }

    CONVOPS_INLINE static Vec combine(Vec a, Vec b) {
        return kReduction == Reduction::kSum ? a + b : max_with_nan(a, b);
    }

    // Lane i of the result combines all the lanes of parts[i], in a tree that shares its shuffles.
    template <int kCount>
    CONVOPS_INLINE static Vec across_lanes(Vec (&parts)[kCount]) {
        static_assert(kCount <= kLanes);
        int live = kCount;
        CONVOPS_UNROLL
        for (int width = 1; width < kLanes; width *= 2) {
            CONVOPS_UNROLL
            for (int i = 0; i < (kCount + 1) / 2; ++i) {
                if (2 * i >= live) continue;
                const Vec low = parts[2 * i];
                const Vec high = 2 * i + 1 < live ? parts[2 * i + 1] : low;
                parts[i] = combine(even_lanes(low, high), odd_lanes(low, high));
            }
            live = (live + 1) / 2;
        }
        return parts[0];
    }

    CONVOPS_INLINE static void merge_into(Real* totals, Vec value, int64_t count) {
        store_or_add(combine(load_n(totals, count), value), totals, count, false);
    }

    // One vector of kRows rows, combined in a tree.
    template <DType kDtype, int kRows>
    CONVOPS_INLINE static Vec down_rows(const typename Codec<kDtype>::Element* from, int64_t pitch,
                                        int64_t count) {
        if constexpr (kRows == 1) {
            return Codec<kDtype>::read(from, count);
        } else {
            constexpr int kHalf = kRows / 2;
            return combine(down_rows<kDtype, kHalf>(from, pitch, count),
                           down_rows<kDtype, kHalf>(from + kHalf * pitch, pitch, count));
        }
    }

    // A few rows at a time, each to its end, so that memory is read as a few streams.
    template <DType kDtype, int kRows = kReducedRows>
    static void columns(const typename Codec<kDtype>::Element* from, int64_t pitch, int64_t rows,
                        int64_t width, Real* totals) {
        for (; rows >= kRows; rows -= kRows, from += kRows * pitch) {
            int64_t c = 0;
            for (; c + kLanes <= width; c += kLanes) {
                const Vec part = down_rows<kDtype, kRows>(from + c, pitch, kLanes);
                store(combine(load(totals + c), part), totals + c);
            }
            if (c == width) continue;
            merge_into(totals + c, down_rows<kDtype, kRows>(from + c, pitch, width - c), width - c);
        }
        if constexpr (kRows > 1) columns<kDtype, kRows / 2>(from, pitch, rows, width, totals);
    }

    static void rows(const BlockOf<Real>& block, Real* totals) {
        constexpr int kRows = std::min(kLanes, 4);
        const int64_t whole = block.columns / kLanes * kLanes;
        const auto tail = static_cast<int32_t>(block.columns - whole);
        for (int64_t r = 0; r < block.rows; r += kRows) {
            const int64_t count = block.rows - r < kRows ? block.rows - r : kRows;
            const Real* lines[kRows];
            Vec parts[kRows];
            CONVOPS_UNROLL
            for (int i = 0; i < kRows; ++i) {
                lines[i] = block.data + (r + (i < count ? i : 0)) * block.pitch;
                parts[i] = lane_numbers() < tail ? load_n(lines[i] + whole, tail) : identity();
            }
            for (int64_t c = 0; c < whole; c += kLanes) {
                CONVOPS_UNROLL
                for (int i = 0; i < kRows; ++i) parts[i] = combine(parts[i], load(lines[i] + c));
            }
            const Vec reduced = across_lanes(parts);
            for (int i = 0; i < count; ++i) {
                totals[r + i] = combine(splat(totals[r + i]), splat(reduced[i]))[0];
            }
        }
    }
};

inline void reduce_columns(const Matrix& from, int64_t rows, int64_t columns, Reduction reduction,
                           void* totals) {
    with_float_dtype(from.dtype, [&]<DType kDtype>() {
        const auto reduce = reduction == Reduction::kSum
                                ? Reducer<Reduction::kSum>::columns<kDtype>
                                : Reducer<Reduction::kMax>::columns<kDtype>;
        reduce(static_cast<const typename Codec<kDtype>::Element*>(from.data), from.row_stride,
               rows, columns, static_cast<Real*>(totals));
    });
}

inline void reduce_rows(const RealBlock& block, Reduction reduction, void* totals) {
    const auto reduce = reduction == Reduction::kSum ? Reducer<Reduction::kSum>::rows
                                                     : Reducer<Reduction::kMax>::rows;
    reduce(typed(block), static_cast<Real*>(totals));
}

}  // namespace convops::cpu::CONVOPS_ISA
