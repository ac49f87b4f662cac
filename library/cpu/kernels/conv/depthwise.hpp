// One row of a depthwise convolution, with channels in the lanes. For the usual widths and strides
// the taps of a row stay in registers and the window slides: each source vector is loaded once and
// feeds every pixel that it reaches. Columns on padding are skipped.
#pragma once

#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Whether column i of a tile's kColumns is on padding. Unless all are checked, only the first and
// last few can be, which covers the padding that keeps an image's size.
template <int kTaps, int kColumns, bool kChecked>
CONVOPS_INLINE bool is_padding(int i, Range valid) {
    return ((kChecked || i < kTaps / 2) && i < valid.begin) ||
           ((kChecked || i >= kColumns - kTaps / 2) && i >= valid.end);
}

template <int kPixelCount, DType kDtype>
struct DepthwiseTiles {
    using Call = DepthwiseCall;
    using Element = typename Codec<kDtype>::Element;
    static constexpr int kPixels = kPixelCount;

    // `source` is the tile's first column, and `valid` counts from it.
    template <int kTaps, int kStride, bool kChecked>
    CONVOPS_INLINE static void slide(const Call& call, const Element* source, Range valid,
                                     const float* weights, Vec (&sums)[kPixels]) {
        constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
        const int64_t step = call.source_step;
        for (int64_t row = 0; row < call.row_count; ++row) {
            const Element* column = source + call.rows[row].a_offset;
            Vec taps[kTaps];
            CONVOPS_UNROLL
            for (int t = 0; t < kTaps; ++t) {
                taps[t] = load(weights + call.rows[row].b_offset + t * call.tap_step);
            }
            CONVOPS_UNROLL
            for (int i = 0; i < kColumns; ++i, column += step) {
                if (is_padding<kTaps, kColumns, kChecked>(i, valid)) continue;
                const Vec value = Codec<kDtype>::read(column, kLanes);
                CONVOPS_UNROLL
                for (int t = i % kStride; t < kTaps; t += kStride) {
                    const int p = (i - t) / kStride;
                    if (i >= t && p < kPixels) add_product(sums[p], value, taps[t]);
                }
            }
        }
    }

    template <bool kChecked>
    CONVOPS_INLINE static void any_window(const Call& call, const Element* source, Range valid,
                                          const float* weights, Vec (&sums)[kPixels]) {
        const int64_t stride = call.stride;
        const int64_t step = stride * call.source_step;
        for (int64_t row = 0; row < call.row_count; ++row) {
            for (int64_t t = 0; t < call.taps; ++t) {
                const Vec tap = load(weights + call.rows[row].b_offset + t * call.tap_step);
                int64_t i = t * call.dilation;
                const Element* column = source + call.rows[row].a_offset + i * call.source_step;
                CONVOPS_UNROLL
                for (int p = 0; p < kPixels; ++p, i += stride, column += step) {
                    if (kChecked && (i < valid.begin || i >= valid.end)) continue;
                    sums[p] = fma(Codec<kDtype>::read(column, kLanes), tap, sums[p]);
                }
            }
        }
    }

    // No taps at compile time stands for any window.
    template <int kTaps, int kStride, bool kChecked>
    [[gnu::noinline]] static void tile(const Call& given, int64_t first, Range valid) {
        const Call call = given;  // a copy, which the stores cannot alias
        const Element* source =
            static_cast<const Element*>(call.source) - valid.begin * call.source_step;
        const float* weights = call.weights;
        const int64_t pixels = kChecked ? call.pixels - first : kPixels;
        for (int64_t c = 0; c < call.channels; c += kLanes, weights += call.vector_step) {
            Vec sums[kPixels] = {};
            if constexpr (kTaps == 0) {
                any_window<kChecked>(call, source + c, valid, weights, sums);
            } else {
                slide<kTaps, kStride, kChecked>(call, source + c, valid, weights, sums);
            }
            const int64_t at = first * call.result_step + c;
            if (kDtype != DType::kF32 && call.narrow_result) {
                Element* narrow = static_cast<Element*>(call.result) + at;
                CONVOPS_UNROLL
                for (int p = 0; p < kPixels; ++p, narrow += call.result_step) {
                    if (p < pixels) Codec<kDtype>::write(sums[p], narrow, kLanes);
                }
                continue;
            }
            float* result = static_cast<float*>(call.result) + at;
            const auto deposit_all = [&](int64_t count, bool add) __attribute__((always_inline)) {
                CONVOPS_UNROLL
                for (int p = 0; p < kPixels; ++p, result += call.result_step) {
                    if (p < pixels) deposit(sums[p], result, count, add);
                }
            };
            if (call.channels - c >= kLanes && !call.accumulate) {
                deposit_all(kLanes, false);
            } else {
                deposit_all(call.channels - c, call.accumulate);
            }
        }
    }
};

// The same tiles for the weight gradient. Now the pixels of y stay in registers, and each row's
// taps are summed over them and added to memory.
template <int kPixelCount>
struct DepthwiseGradientTiles {
    using Call = DepthwiseCall;
    static constexpr int kPixels = kPixelCount;

    template <int kTaps, int kStride, bool kChecked>
    CONVOPS_INLINE static void slide(const float* column, int64_t step, Range valid,
                                     const Vec (&y)[kPixels], float* sums) {
        constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
        Vec taps[kTaps];
        CONVOPS_UNROLL
        for (int t = 0; t < kTaps; ++t) taps[t] = load(sums + t * kLanes);
        CONVOPS_UNROLL
        for (int i = 0; i < kColumns; ++i, column += step) {
            if (is_padding<kTaps, kColumns, kChecked>(i, valid)) continue;
            const Vec value = load(column);
            CONVOPS_UNROLL
            for (int t = i % kStride; t < kTaps; t += kStride) {
                const int p = (i - t) / kStride;
                if (i >= t && p < kPixels) add_product(taps[t], value, y[p]);
            }
        }
        CONVOPS_UNROLL
        for (int t = 0; t < kTaps; ++t) store(taps[t], sums + t * kLanes);
    }

    CONVOPS_INLINE static void any_window(const Call& call, const float* source, Range valid,
                                          int64_t pixels, const Vec (&y)[kPixels], float* sums) {
        for (int64_t t = 0; t < call.taps; ++t) {
            Vec sum{};
            CONVOPS_UNROLL
            for (int p = 0; p < kPixels; ++p) {
                const int64_t i = t * call.dilation + p * call.stride;
                if (p >= pixels || i < valid.begin || i >= valid.end) continue;
                sum = fma(load(source + i * call.source_step), y[p], sum);
            }
            deposit(sum, sums + t * kLanes, kLanes, true);
        }
    }

    template <int kTaps, int kStride, bool kChecked>
    [[gnu::noinline]] static void tile(const Call& given, int64_t first, Range valid) {
        const Call call = given;  // a copy, which the stores cannot alias
        const int64_t pixels = kChecked ? call.pixels - first : kPixels;
        if constexpr (kChecked && kTaps != 0 && kPixels > 1) {
            // A pixel that is not there must not multiply a NaN, even by zero.
            if (pixels < kPixels) return tile_of_fewer<kTaps, kStride>(call, first, valid);
        }
        const float* source =
            static_cast<const float*>(call.source) - valid.begin * call.source_step;
        float* weights = call.weights;
        for (int64_t c = 0; c < call.channels; c += kLanes, weights += call.vector_step) {
            Vec y[kPixels];
            const float* result =
                static_cast<const float*>(call.result) + first * call.result_step + c;
            CONVOPS_UNROLL
            for (int p = 0; p < kPixels; ++p, result += call.result_step) {
                y[p] = p < pixels ? load(result) : Vec{};
            }
            for (int64_t row = 0; row < call.row_count; ++row) {
                const float* column = source + call.rows[row].a_offset + c;
                float* sums = weights + call.rows[row].b_offset;
                if constexpr (kTaps == 0) {
                    any_window(call, column, valid, pixels, y, sums);
                } else {
                    slide<kTaps, kStride, kChecked>(column, call.source_step, valid, y, sums);
                }
            }
        }
    }

    template <int kTaps, int kStride>
    static void tile_of_fewer(const Call& call, int64_t first, Range valid) {
        using Half = DepthwiseGradientTiles<(kPixels + 1) / 2>;
        for (int64_t p = first; p < call.pixels; p += Half::kPixels) {
            const int64_t shift = (p - first) * kStride;
            Half::template tile<kTaps, kStride, true>(call, p,
                                                      {valid.begin - shift, valid.end - shift});
        }
    }
};

// Cuts a row into tiles, and picks their code by the window.
template <class Tiles>
struct DepthwiseRow {
    using Call = DepthwiseCall;
    static constexpr int kPixels = Tiles::kPixels;

    template <int kTaps, int kStride>
    static void row(const Call& call) {
        const int64_t reach = (kPixels - 1) * call.stride + (call.taps - 1) * call.dilation + 1;
        for (int64_t p = 0; p < call.pixels; p += kPixels) {
            const int64_t column = call.first_column + p * call.stride;
            const Range valid{call.valid.begin - column, call.valid.end - column};
            if (valid.begin <= kTaps / 2 && valid.end >= reach - kTaps / 2 &&
                p + kPixels <= call.pixels) {
                Tiles::template tile<kTaps, kStride, false>(call, p, valid);
            } else {
                Tiles::template tile<kTaps, kStride, true>(call, p, valid);
            }
        }
    }

    static void run(const Call& call) {
        const auto is = [&](int64_t taps, int64_t stride) {
            return call.taps == taps && call.stride == stride && call.dilation == 1;
        };
        if (is(2, 1)) return row<2, 1>(call);
        if (is(3, 1)) return row<3, 1>(call);
        if (is(3, 2)) return row<3, 2>(call);
        if (is(5, 1)) return row<5, 1>(call);
        if (is(5, 2)) return row<5, 2>(call);
        if (is(7, 1)) return row<7, 1>(call);
        row<0, 0>(call);
    }
};

template <Tile kTile>
struct Depthwise {
    using Call = DepthwiseCall;

    template <DType kDtype>
    using Row = DepthwiseRow<DepthwiseTiles<kTile.rows, kDtype>>;

    template <DType kDtype>
    static void run_narrow(const Call& call) {
        call.stride == 1 ? Row<kDtype>::template row<3, 1>(call)
                         : Row<kDtype>::template row<3, 2>(call);
    }

    static void run(const Call& call) {
        if (call.dtype == DType::kF32) return Row<DType::kF32>::run(call);
        call.dtype == DType::kF16 ? run_narrow<DType::kF16>(call) : run_narrow<DType::kBF16>(call);
    }
};

template <Tile kTile>
struct DepthwiseGradient : DepthwiseRow<DepthwiseGradientTiles<kTile.rows>> {};

}  // namespace convops::cpu::CONVOPS_ISA
