// Resampling along one axis: across the vectors, or within them.
#pragma once

#include "cpu/kernels/int8/words.hpp"
#include "cpu/kernels/simd/codec.hpp"
#include "cpu/kernels/steps/args.hpp"

namespace convops::cpu::CONVOPS_ISA {

// to[c] (+)= the sum of weights[t] * lines[t][c]
template <int kTaps>
CONVOPS_INLINE void blend_line(const float* const (&lines)[kMaxResampleTaps], const float* weights,
                               float* to, int64_t columns, bool accumulates) {
    using F32 = Codec<DType::kF32>;
    Vec factors[kTaps];
    CONVOPS_UNROLL
    for (int t = 0; t < kTaps; ++t) factors[t] = splat(weights[t]);
    const auto blend_vector = [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
        Vec sum = F32::read(lines[0] + c, count) * factors[0];
        CONVOPS_UNROLL
        for (int t = 1; t < kTaps; ++t) sum = fma(F32::read(lines[t] + c, count), factors[t], sum);
        store_or_add(sum, to + c, count, accumulates);
    };
    int64_t c = 0;
    _Pragma("GCC unroll 2") for (; c + kLanes <= columns; c += kLanes) blend_vector(c, kLanes);
    if (c < columns) blend_vector(c, columns - c);
}

template <class Visit>
CONVOPS_INLINE void with_tap_count(int count, Visit visit) {
    if (count == 2) return visit.template operator()<2>();
    if (count == 1) return visit.template operator()<1>();
    visit.template operator()<kMaxResampleTaps>();
}

inline void blend(const BlendArgs& given) {
    const BlendArgs args = given;  // a copy, which the stores cannot alias
    const Block& to = args.result;
    const bool is_flat = args.pitch == to.columns && to.pitch == to.columns;
    const int64_t rows = is_flat ? 1 : to.rows;
    const int64_t columns = is_flat ? to.rows * to.columns : to.columns;
    with_tap_count(args.count, [&]<int kTaps>() CONVOPS_ALWAYS {
        for (int64_t r = 0; r < rows; ++r) {
            const float* lines[kMaxResampleTaps];
            CONVOPS_UNROLL
            for (int t = 0; t < kTaps; ++t) lines[t] = args.lines[t] + r * args.pitch;
            blend_line<kTaps>(lines, args.weights, to.data + r * to.pitch, columns,
                              args.accumulates);
        }
    });
}

inline void resample_pixels(const PixelArgs& given) {
    const PixelArgs args = given;
    for (int64_t p = 0; p < args.result.rows; ++p) {
        const SourceTaps& taps = args.taps[p];
        with_tap_count(taps.count, [&]<int kTaps>() CONVOPS_ALWAYS {
            const float* pixels[kMaxResampleTaps];
            float weights[kTaps];
            CONVOPS_UNROLL
            for (int t = 0; t < kTaps; ++t) {
                pixels[t] = args.source + taps.positions[t] * args.pitch;
                weights[t] = taps.weights[t];
            }
            blend_line<kTaps>(pixels, weights, args.result.data + p * args.result.pitch,
                              args.result.columns, false);
        });
    }
}

inline void copy_pixels(const PixelCopyArgs& given) {
    const PixelCopyArgs args = given;
    for (int64_t p = 0; p < args.pixels; ++p) {
        const uint8_t* from = args.source + args.taps[p].positions[0] * args.source_pitch;
        uint8_t* to = args.result + p * args.result_pitch;
        int64_t i = 0;
        for (; i + kVectorBytes <= args.pixel_bytes; i += kVectorBytes) {
            store_vector(load<Bytes>(from + i), to + i);
        }
        if (const int64_t rest = args.pixel_bytes - i; rest > 0) {
            store_bytes(load_bytes(from + i, rest), to + i, rest);
        }
    }
}

CONVOPS_INLINE Vec gather(const float* from, const int32_t* indices) {
    Vec picked{};
    CONVOPS_UNROLL
    for (int i = 0; i < kLanes; ++i) picked[i] = from[indices[i]];
    return picked;
}

// Each tap is a permutation of the vectors of the source that its lanes fall in, if those are few.
inline void resample_lanes(const LaneArgs& given) {
    constexpr int kMostPermutedVectors = kLanes / 4 + 1;
    const LaneArgs args = given;
    const Block& to = args.result;
    with_tap_count(args.tap_count, [&]<int kTaps>() CONVOPS_ALWAYS {
        const LaneTaps* vector = args.taps;
        for (int64_t c = 0; c < to.columns; c += kLanes, ++vector) {
            Ints indices[kTaps];
            Vec weights[kTaps];
            CONVOPS_UNROLL
            for (int t = 0; t < kTaps; ++t) {
                indices[t] = load<Ints>(vector->taps[t].indices);
                weights[t] = load(vector->taps[t].weights);
            }
            const bool gathers = vector->span > kMostPermutedVectors * kLanes;
            const int32_t span = gathers ? 0 : vector->span;
            const float* window = args.source + vector->first;
            for (int64_t r = 0; r < to.rows; ++r, window += args.pitch) {
                Vec picked[kTaps];
                CONVOPS_UNROLL
                for (int t = 0; t < kTaps; ++t) {
                    picked[t] = gathers ? gather(window, vector->taps[t].indices)
                                        : permute(load(window), indices[t] & (kLanes - 1));
                }
                for (int32_t next = kLanes; next < span; next += kLanes) {
                    CONVOPS_UNROLL
                    for (int t = 0; t < kTaps; ++t) {
                        const Vec further = permute(load(window + next), indices[t] & (kLanes - 1));
                        picked[t] = indices[t] >= next ? further : picked[t];
                    }
                }
                Vec sum = picked[0] * weights[0];
                CONVOPS_UNROLL
                for (int t = 1; t < kTaps; ++t) {
                    sum = fma(weights[t] != 0.0F ? picked[t] : Vec{}, weights[t], sum);
                }
                store_or_add(sum, to.data + r * to.pitch + c, to.columns - c, false);
            }
        }
    });
}

}  // namespace convops::cpu::CONVOPS_ISA
