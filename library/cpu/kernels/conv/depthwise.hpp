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
    using Args = DepthwiseArgs;
    using Element = typename Codec<kDtype>::Element;
    static constexpr int kPixels = kPixelCount;

    // `source` is the tile's first column, and `valid` counts from it.
    template <int kTaps, int kStride, bool kChecked>
    CONVOPS_INLINE static void slide(const Args& args, const Element* source, Range valid,
                                     const float* weights, Vec (&sums)[kPixels]) {
        constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
        const int64_t step = args.source_step;
        for (int64_t row = 0; row < args.row_count; ++row) {
            const Element* column = source + args.rows[row].a_offset;
            Vec taps[kTaps];
            CONVOPS_UNROLL
            for (int t = 0; t < kTaps; ++t) {
                taps[t] = load(weights + args.rows[row].b_offset + t * args.tap_step);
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
    CONVOPS_INLINE static void any_window(const Args& args, const Element* source, Range valid,
                                          const float* weights, Vec (&sums)[kPixels]) {
        const int64_t stride = args.stride;
        const int64_t step = stride * args.source_step;
        for (int64_t row = 0; row < args.row_count; ++row) {
            for (int64_t t = 0; t < args.taps; ++t) {
                const Vec tap = load(weights + args.rows[row].b_offset + t * args.tap_step);
                int64_t i = t * args.dilation;
                const Element* column = source + args.rows[row].a_offset + i * args.source_step;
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
    [[gnu::noinline]] static void tile(const Args& given, int64_t first, Range valid) {
        const Args args = given;  // a copy, which the stores cannot alias
        const Element* source =
            static_cast<const Element*>(args.source) - valid.begin * args.source_step;
        const float* weights = args.weights;
        const int64_t pixels = kChecked ? args.pixels - first : kPixels;
        for (int64_t c = 0; c < args.channels; c += kLanes, weights += args.vector_step) {
            Vec sums[kPixels] = {};
            if constexpr (kTaps == 0) {
                any_window<kChecked>(args, source + c, valid, weights, sums);
            } else {
                slide<kTaps, kStride, kChecked>(args, source + c, valid, weights, sums);
            }
            const int64_t at = first * args.result_step + c;
            if (kDtype != DType::kF32 && args.narrow_result) {
                Element* narrow = static_cast<Element*>(args.result) + at;
                CONVOPS_UNROLL
                for (int p = 0; p < kPixels; ++p, narrow += args.result_step) {
                    if (p < pixels) Codec<kDtype>::write(sums[p], narrow, kLanes);
                }
                continue;
            }
            float* result = static_cast<float*>(args.result) + at;
            const auto store_all = [&](int64_t count, bool add) __attribute__((always_inline)) {
                CONVOPS_UNROLL
                for (int p = 0; p < kPixels; ++p, result += args.result_step) {
                    if (p < pixels) store_or_add(sums[p], result, count, add);
                }
            };
            if (args.channels - c >= kLanes && !args.accumulate) {
                store_all(kLanes, false);
            } else {
                store_all(args.channels - c, args.accumulate);
            }
        }
    }
};

// The same tiles for the weight gradient. Now the pixels of y stay in registers, and each row's
// taps are summed over them and added to memory.
template <int kPixelCount>
struct DepthwiseGradientTiles {
    using Args = DepthwiseArgs;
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

    CONVOPS_INLINE static void any_window(const Args& args, const float* source, Range valid,
                                          int64_t pixels, const Vec (&y)[kPixels], float* sums) {
        for (int64_t t = 0; t < args.taps; ++t) {
            Vec sum{};
            CONVOPS_UNROLL
            for (int p = 0; p < kPixels; ++p) {
                const int64_t i = t * args.dilation + p * args.stride;
                if (p >= pixels || i < valid.begin || i >= valid.end) continue;
                sum = fma(load(source + i * args.source_step), y[p], sum);
            }
            store_or_add(sum, sums + t * kLanes, kLanes, true);
        }
    }

    template <int kTaps, int kStride, bool kChecked>
    [[gnu::noinline]] static void tile(const Args& given, int64_t first, Range valid) {
        const Args args = given;  // a copy, which the stores cannot alias
        const int64_t pixels = kChecked ? args.pixels - first : kPixels;
        if constexpr (kChecked && kTaps != 0 && kPixels > 1) {
            // A pixel that is not there must not multiply a NaN, even by zero.
            if (pixels < kPixels) return tile_of_fewer<kTaps, kStride>(args, first, valid);
        }
        const float* source =
            static_cast<const float*>(args.source) - valid.begin * args.source_step;
        float* weights = args.weights;
        for (int64_t c = 0; c < args.channels; c += kLanes, weights += args.vector_step) {
            Vec y[kPixels];
            const float* result =
                static_cast<const float*>(args.result) + first * args.result_step + c;
            CONVOPS_UNROLL
            for (int p = 0; p < kPixels; ++p, result += args.result_step) {
                y[p] = p < pixels ? load(result) : Vec{};
            }
            for (int64_t row = 0; row < args.row_count; ++row) {
                const float* column = source + args.rows[row].a_offset + c;
                float* sums = weights + args.rows[row].b_offset;
                if constexpr (kTaps == 0) {
                    any_window(args, column, valid, pixels, y, sums);
                } else {
                    slide<kTaps, kStride, kChecked>(column, args.source_step, valid, y, sums);
                }
            }
        }
    }

    template <int kTaps, int kStride>
    static void tile_of_fewer(const Args& args, int64_t first, Range valid) {
        using Half = DepthwiseGradientTiles<(kPixels + 1) / 2>;
        for (int64_t p = first; p < args.pixels; p += Half::kPixels) {
            const int64_t shift = (p - first) * kStride;
            Half::template tile<kTaps, kStride, true>(args, p,
                                                      {valid.begin - shift, valid.end - shift});
        }
    }
};

// Cuts a row into tiles, and picks their code by the window.
template <class Tiles>
struct DepthwiseRow {
    using Args = DepthwiseArgs;
    static constexpr int kPixels = Tiles::kPixels;

    template <int kTaps, int kStride>
    static void row(const Args& args) {
        const int64_t reach = (kPixels - 1) * args.stride + (args.taps - 1) * args.dilation + 1;
        for (int64_t p = 0; p < args.pixels; p += kPixels) {
            const int64_t column = args.first_column + p * args.stride;
            const Range valid{args.valid.begin - column, args.valid.end - column};
            if (valid.begin <= kTaps / 2 && valid.end >= reach - kTaps / 2 &&
                p + kPixels <= args.pixels) {
                Tiles::template tile<kTaps, kStride, false>(args, p, valid);
            } else {
                Tiles::template tile<kTaps, kStride, true>(args, p, valid);
            }
        }
    }

    static void run(const Args& args) {
        const auto is = [&](int64_t taps, int64_t stride) {
            return args.taps == taps && args.stride == stride && args.dilation == 1;
        };
        if (is(2, 1)) return row<2, 1>(args);
        if (is(3, 1)) return row<3, 1>(args);
        if (is(3, 2)) return row<3, 2>(args);
        if (is(5, 1)) return row<5, 1>(args);
        if (is(5, 2)) return row<5, 2>(args);
        if (is(7, 1)) return row<7, 1>(args);
        row<0, 0>(args);
    }
};

template <Tile kTile>
struct Depthwise {
    using Args = DepthwiseArgs;

    template <DType kDtype>
    using Row = DepthwiseRow<DepthwiseTiles<kTile.rows, kDtype>>;

    template <DType kDtype>
    static void run_narrow(const Args& args) {
        args.stride == 1 ? Row<kDtype>::template row<3, 1>(args)
                         : Row<kDtype>::template row<3, 2>(args);
    }

    static void run(const Args& args) {
        if (args.dtype == DType::kF32) return Row<DType::kF32>::run(args);
        args.dtype == DType::kF16 ? run_narrow<DType::kF16>(args) : run_narrow<DType::kBF16>(args);
    }
};

template <Tile kTile>
struct DepthwiseGradient : DepthwiseRow<DepthwiseGradientTiles<kTile.rows>> {};

}  // namespace convops::cpu::CONVOPS_ISA
