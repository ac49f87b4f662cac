// Brings the operands of an add-pipe kernel to one scale, so that adding them loses few bits. The
// factors are powers of two, which round nothing. Zeros get a factor of zero, and give exact zeros.
#pragma once

#include "cpu/kernels/args/fast.hpp"
#include "cpu/kernels/data/activations.hpp"
#include "cpu/kernels/data/reduce.hpp"

namespace convops::cpu::CONVOPS_ISA {

inline constexpr uint32_t kExponentBits = 0x7f800000;

// The power of two at or below a magnitude, within those whose reciprocals are normal too.
CONVOPS_INLINE Vec power_below(Vec value) {
    return clamp(as<Vec>(as<Bits>(value) & kExponentBits), 0x1p-126F, 0x1p126F);
}

CONVOPS_INLINE Vec reciprocal_of_power(Vec power) {
    return as<Vec>(kExponentBits - (1U << 23) - as<Bits>(power));
}

// A power of two that is within a factor of 1.5 of the root. Halving the bits halves the exponent.
CONVOPS_INLINE Vec power_near_root(Vec square) {
    constexpr uint32_t kHalfOfTwo = 0x20000000;
    return power_below(as<Vec>((as<Bits>(square) >> 1) + kHalfOfTwo));
}

// Whole vectors, up to the one that holds the last term.
CONVOPS_INLINE void scale_row(float* row, int64_t depth, Vec factor) {
    for (int64_t k = 0; k < depth; k += kLanes) store(load(row + k) * factor, row + k);
}

// Returns the sum of the squares in lane 0, and that of the pairs' products in lane 1.
CONVOPS_INLINE Vec measure_row(const float* row, int64_t depth) {
    const int64_t paired = depth / kAddPipeTerms * kAddPipeTerms;
    const Ints places = lane_numbers() % kAddPipeTerms;
    const auto starts_pair = [&](int64_t k) CONVOPS_ALWAYS {
        return places == static_cast<int32_t>((kAddPipeTerms - k % kAddPipeTerms) % kAddPipeTerms);
    };
    Vec squares[kAddPipeTerms] = {};
    Vec pairs[kAddPipeTerms] = {};
    int64_t k = 0;
    for (; k + kAddPipeTerms * kLanes <= depth; k += kAddPipeTerms * kLanes) {
        CONVOPS_UNROLL
        for (int v = 0; v < kAddPipeTerms; ++v) {
            const Vec x = load(row + k + v * kLanes);
            squares[v] = fma(x, x, squares[v]);
            pairs[v] += starts_pair(v * kLanes) ? x * load(row + k + v * kLanes + 1) : Vec{};
        }
    }
    CONVOPS_UNROLL
    for (int v = 0; v < kAddPipeTerms; ++v, k += kLanes) {
        if (k >= depth) break;
        const Vec x = lane_numbers() < static_cast<int32_t>(depth - k) ? load(row + k) : Vec{};
        const Ints is_pair =
            starts_pair(v * kLanes) & (lane_numbers() < static_cast<int32_t>(paired - k));
        squares[v] = fma(x, x, squares[v]);
        pairs[v] += is_pair ? x * load(row + k + 1) : Vec{};
    }
    Vec totals[] = {squares[0] + squares[1] + squares[2], pairs[0] + pairs[1] + pairs[2]};
    return Reducer<Reduction::kSum>::across_lanes(totals);
}

// For a row whose squares leave the range of f32. Returns what it was divided by.
[[gnu::noinline]] inline float shrink_to_largest(float* row, int64_t depth) {
    float largest = 0;
    for (int64_t k = 0; k < depth; ++k) {
        if (__builtin_fabsf(row[k]) > largest) largest = __builtin_fabsf(row[k]);
    }
    if (largest == 0) return 0;
    const Vec power = power_below(splat(largest));
    scale_row(row, depth, reciprocal_of_power(power));
    return power[0];
}

inline void balance_rows(const Block& a) {
    constexpr float kSafeSquares = 0x1p80F;
    const int64_t depth = a.columns;
    const float per_term = depth > 0 ? 1 / static_cast<float>(depth) : 0;
    for (int64_t r = 0; r < a.rows; ++r) {
        float* row = a.data + r * a.pitch;
        float divisor = 1;
        Vec totals = measure_row(row, depth);
        if (!(totals[0] > 1 / kSafeSquares && totals[0] < kSafeSquares)) [[unlikely]] {
            divisor = shrink_to_largest(row, depth);
            totals = measure_row(row, depth);
        }
        const Vec power = power_near_root(splat(totals[0] * per_term));
        const Vec factor = reciprocal_of_power(power);
        scale_row(row, depth, factor);
        row[-2] = -totals[1] * factor[0] * factor[0];
        row[-1] = power[0] * divisor;
    }
}

inline void balance_columns(const Block& b) {
    const int64_t depth = b.rows;
    const float per_term = depth > 0 ? 1 / static_cast<float>(depth) : 0;
    for (float* column = b.data; column < b.data + b.columns; column += kLanes) {
        Vec largest{};
        for (int64_t k = 0; k < depth; ++k) {
            largest = at_least(largest, as<Vec>(load<Bits>(column + k * b.pitch) & 0x7fffffff));
        }
        const Vec divisor = power_below(largest);
        const Vec shrink = reciprocal_of_power(divisor);
        Vec squares{};
        for (int64_t k = 0; k < depth; ++k) {
            const Vec w = load(column + k * b.pitch) * shrink;
            squares = fma(w, w, squares);
        }
        const Vec power = power_near_root(squares * per_term);
        const Vec factor = reciprocal_of_power(power);
        for (int64_t k = 0; k < depth; ++k) {
            store(load(column + k * b.pitch) * shrink * factor, column + k * b.pitch);
        }
        Vec pairs{};
        for (int64_t k = 0; k + kAddPipeTerms <= depth; k += kAddPipeTerms) {
            pairs = fma(load(column + k * b.pitch), load(column + (k + 1) * b.pitch), pairs);
        }
        store(-pairs, column - 2 * b.pitch);
        store(largest == 0.0F ? Vec{} : power * divisor, column - b.pitch);
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
