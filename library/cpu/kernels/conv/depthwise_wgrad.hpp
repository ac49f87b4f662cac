// The depthwise weight gradient, for one row of y. Its pixels stay in registers, and the taps of
// each row of x are summed over them and added to memory.
#pragma once

#include "cpu/kernels/conv/sliding_window.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <int kPixels, DType kDtype>
struct DepthwiseWgradOf {
    using Args = DepthwiseWgradArgs;
    using Element = typename Codec<kDtype>::Element;

    static void run(const Args& args) {
        with_window(args.columns, [&]<int kTaps, int kStride>() {
            for_each_tile<kPixels, kTaps, kStride>(
                args.columns, [&]<bool kChecked>(int64_t first, Range valid) {
                    tile<kTaps, kStride, kChecked>(args, first, valid);
                });
        });
    }

    template <int kTaps, int kStride, bool kChecked>
    CONVOPS_INLINE static void slide(const Element* column, int64_t step, int64_t lanes,
                                     Range valid, const Vec (&y)[kPixels], Real* sums) {
        constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
        const PaddedColumns<kTaps, kColumns, kChecked> padded(valid);
        Vec taps[kTaps] = {};
        CONVOPS_UNROLL
        for (int i = 0; i < kColumns; ++i, column += step) {
            // Hiding the pointer keeps GCC from working out every column's offset on the stack.
            asm("" : "+r"(column));
            if (padded.contains(i)) continue;
            const Vec value = read_channels<kDtype>(column, lanes);
            CONVOPS_UNROLL
            for (int t = i % kStride; t < kTaps; t += kStride) {
                const int p = (i - t) / kStride;
                if (i >= t && p < kPixels) add_product(taps[t], value, y[p]);
            }
        }
        CONVOPS_UNROLL
        for (int t = 0; t < kTaps; ++t) store_or_add(taps[t], sums + t * kLanes, kLanes, true);
    }

    CONVOPS_INLINE static void any_window(const Args& args, const Element* source, int64_t lanes,
                                          Range valid, int64_t pixels, const Vec (&y)[kPixels],
                                          Real* sums) {
        for (int64_t t = 0; t < args.columns.taps; ++t) {
            Vec sum{};
            CONVOPS_UNROLL
            for (int p = 0; p < kPixels; ++p) {
                const int64_t i = t * args.columns.dilation + p * args.columns.stride;
                if (p >= pixels || i < valid.begin || i >= valid.end) continue;
                sum = fma(read_channels<kDtype>(source + i * args.columns.source_step, lanes), y[p],
                          sum);
            }
            store_or_add(sum, sums + t * kLanes, kLanes, true);
        }
    }

    template <int kTaps, int kStride, bool kChecked>
    [[gnu::noinline]] static void tile(const Args& given, int64_t first, Range valid) {
        const Args args = given;  // a copy, which the stores cannot alias
        const int64_t pixels = kChecked ? args.columns.pixels - first : kPixels;
        if constexpr (kChecked && kStride != 0 && kPixels > 1) {
            // A pixel that is not there must not multiply a NaN, even by zero.
            if (pixels < kPixels) return tile_of_fewer<kTaps, kStride>(args, first, valid);
        }
        const Element* source =
            static_cast<const Element*>(args.x) - valid.begin * args.columns.source_step;
        auto* vector_sums = static_cast<Real*>(args.sums);
        for (int64_t c = 0; c < args.channels; c += kLanes, vector_sums += args.vector_step) {
            const int64_t lanes = lanes_left(args.channels - c);
            Vec y[kPixels];
            const Element* result =
                static_cast<const Element*>(args.y) + first * args.columns.result_step + c;
            CONVOPS_UNROLL
            for (int p = 0; p < kPixels; ++p, result += args.columns.result_step) {
                y[p] = p < pixels ? read_channels<kDtype>(result, lanes) : Vec{};
            }
            for (int64_t row = 0; row < args.row_count; ++row) {
                const Element* column = source + args.rows[row].a_offset + c;
                Real* sums = vector_sums + args.rows[row].b_offset;
                if constexpr (kStride == 0) {
                    any_window(args, column, lanes, valid, pixels, y, sums);
                } else if constexpr (kTaps == 0) {
                    const int64_t step = args.columns.source_step;
                    for_each_tap_run(args.columns.taps, (kPixels - 1) * kStride + 1, valid,
                                     [&]<int kRun>(int64_t tap) CONVOPS_ALWAYS {
                                         slide<kRun, kStride, kChecked>(
                                             column + tap * step, step, lanes,
                                             {valid.begin - tap, valid.end - tap}, y,
                                             sums + tap * kLanes);
                                     });
                } else {
                    slide<kTaps, kStride, kChecked>(column, args.columns.source_step, lanes, valid,
                                                    y, sums);
                }
            }
        }
    }

    template <int kTaps, int kStride>
    static void tile_of_fewer(const Args& args, int64_t first, Range valid) {
        constexpr int kHalf = (kPixels + 1) / 2;
        using Half = DepthwiseWgradOf<kHalf, kDtype>;
        for (int64_t p = first; p < args.columns.pixels; p += kHalf) {
            const int64_t shift = (p - first) * kStride;
            Half::template tile<kTaps, kStride, true>(args, p,
                                                      {valid.begin - shift, valid.end - shift});
        }
    }
};

template <int kPixels>
struct DepthwiseWgrad {
    using Args = DepthwiseWgradArgs;
    static constexpr DType kDtype = kNativeDtype;
    static constexpr KernelTypes kTypes{kDtype, kDtype, kRealDtype};
    static constexpr KernelShape kShape{.mr = kPixels, .nr = kLanes};

    static void run(const Args& args) { DepthwiseWgradOf<kPixels, kDtype>::run(args); }
};

}  // namespace convops::cpu::CONVOPS_ISA
