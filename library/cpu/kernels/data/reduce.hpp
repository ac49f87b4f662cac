// Sums and maxima down the columns or along the rows of a block.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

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

    CONVOPS_INLINE static void merge_into(float* totals, Vec value, int64_t count) {
        store_or_add(combine(load_n(totals, count), value), totals, count, false);
    }

    template <int kVectors>
    CONVOPS_INLINE static void some_columns(const Block& block, int64_t c, int64_t count,
                                            float* totals) {
        Vec parts[kVectors];
        CONVOPS_UNROLL
        for (Vec& part : parts) part = identity();
        for (int64_t r = 0; r < block.rows; ++r) {
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                const float* from = block.data + r * block.pitch + c + v * kLanes;
                parts[v] = combine(parts[v], count == kLanes ? load(from) : load_n(from, count));
            }
        }
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) merge_into(totals + c + v * kLanes, parts[v], count);
    }

    static void columns(const Block& block, float* totals) {
        int64_t c = 0;
        for (; c + 8 * kLanes <= block.columns; c += 8 * kLanes) {
            some_columns<8>(block, c, kLanes, totals);
        }
        for (; c + 2 * kLanes <= block.columns; c += 2 * kLanes) {
            some_columns<2>(block, c, kLanes, totals);
        }
        for (; c < block.columns; c += kLanes) {
            some_columns<1>(block, c, lanes_left(block.columns - c), totals);
        }
    }

    static void rows(const Block& block, float* totals) {
        constexpr int kRows = 4;
        const int64_t whole = block.columns / kLanes * kLanes;
        const auto tail = static_cast<int32_t>(block.columns - whole);
        for (int64_t r = 0; r < block.rows; r += kRows) {
            const int64_t count = block.rows - r < kRows ? block.rows - r : kRows;
            const float* lines[kRows];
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

inline void reduce_columns(const Block& block, Reduction reduction, float* totals) {
    if (reduction == Reduction::kSum) return Reducer<Reduction::kSum>::columns(block, totals);
    Reducer<Reduction::kMax>::columns(block, totals);
}

inline void reduce_rows(const Block& block, Reduction reduction, float* totals) {
    if (reduction == Reduction::kSum) return Reducer<Reduction::kSum>::rows(block, totals);
    Reducer<Reduction::kMax>::rows(block, totals);
}

}  // namespace convops::cpu::CONVOPS_ISA
