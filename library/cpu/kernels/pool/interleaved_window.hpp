// Forward pooling of one image by windows of up to 3x3, in straight-line code, with channels in the
// lanes.
#pragma once

#include "cpu/kernels/pool/window_taps.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <bool kIsMax, int kSide>
struct InterleavedWindow {
    using Taps = WindowTaps<kIsMax, kSide>;

    // One result pixel, whose tap (row, column) is at find_tap(row, column).
    template <DType kDtype, class FindTap>
    CONVOPS_INLINE static void pool_pixel(const WindowArgs& args, int64_t j, int64_t i,
                                          FindTap find_tap) {
        using Element = typename Codec<kDtype>::Element;
        const Element* taps[kSide][kSide];
        CONVOPS_UNROLL
        for (int t = 0; t < kSide * kSide; ++t) {
            taps[t / kSide][t % kSide] = find_tap(t / kSide, t % kSide);
        }
        Element* result = static_cast<Element*>(args.result) + j * args.height.result_step +
                          i * args.width.result_step;
        const float scale = kIsMax ? 1 : 1 / (args.height.divisors[j] * args.width.divisors[i]);
        const auto pool = [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
            const Vec value = Taps::reduce([&](int row) CONVOPS_ALWAYS {
                return Taps::reduce([&](int column) CONVOPS_ALWAYS {
                    return Codec<kDtype>::read(taps[row][column] + c, count);
                });
            });
            Codec<kDtype>::write(kIsMax ? value : value * scale, result + c, count);
        };
        int64_t c = 0;
        for (; c + kLanes <= args.channels; c += kLanes) pool(c, kLanes);
        if (c < args.channels) pool(c, args.channels - c);
    }

    // Where pixels have fewer channels than a vector and no gaps, it holds the taps of one or more.
    struct Bunch {
        CONVOPS_INLINE explicit Bunch(const WindowArgs& args) {
            const auto channels = static_cast<int32_t>(lanes_left(args.channels));
            const int64_t pitch = args.width.stride * channels;
            if (args.width.source_step != args.channels ||
                args.width.result_step != args.channels || channels == kLanes) {
                return;
            }
            pixels = (kLanes - channels) / pitch + 1;
            for (int lane = 0; lane < pixels * channels; ++lane) {
                picks[lane] = static_cast<int32_t>(lane / channels * pitch + lane % channels);
            }
        }

        int64_t pixels = 0;
        Ints picks{};  // for each lane of the results, its lane of the taps
    };

    // The bunches of row j from pixel i on whose windows are whole. Returns the pixel after them.
    // Whole vectors are read and written, as long as they lie within the rows.
    template <DType kDtype>
    CONVOPS_INLINE static int64_t pool_bunches(const WindowArgs& args, const Bunch& bunch,
                                               int64_t j, int64_t i) {
        using Element = typename Codec<kDtype>::Element;
        const WindowAxis& height = args.height;
        const WindowAxis& width = args.width;
        const Element* source = static_cast<const Element*>(args.source) +
                                (height.first + j * height.stride) * height.source_step;
        Element* result = static_cast<Element*>(args.result) + j * height.result_step;
        const float scale = kIsMax ? 1 : 1 / (height.divisors[j] * width.divisors[i]);
        const int64_t reach = (kLanes + args.channels - 1) / args.channels;  // in pixels
        const int64_t end = Taps::whole_windows(width).end - (reach - 1);
        for (int64_t left = width.first + i * width.stride; left < end && i + reach <= width.count;
             i += bunch.pixels, left += bunch.pixels * width.stride) {
            const Vec value = Taps::reduce([&](int row) CONVOPS_ALWAYS {
                return Taps::reduce([&](int column) CONVOPS_ALWAYS {
                    return Codec<kDtype>::read(
                        source + row * height.source_step + (left + column) * args.channels,
                        kLanes);
                });
            });
            Codec<kDtype>::write(permute(kIsMax ? value : value * scale, bunch.picks),
                                 result + i * args.channels, kLanes);
        }
        return i;
    }

    template <DType kDtype, bool kBunches>
    [[gnu::noinline]] static void pool_rows(const WindowArgs& given, const Bunch& bunch) {
        using Element = typename Codec<kDtype>::Element;
        const WindowArgs args = given;  // a copy, which the stores cannot alias
        const WindowAxis& height = args.height;
        const WindowAxis& width = args.width;
        for (int64_t j = 0, top = height.first; j < height.count; ++j, top += height.stride) {
            const Range whole = Taps::holds(Taps::whole_windows(height), top)
                                    ? Taps::whole_windows(width)
                                    : Range{};
            for (int64_t i = 0, left = width.first; i < width.count; ++i, left += width.stride) {
                if (kBunches && Taps::holds(whole, left)) {
                    i = pool_bunches<kDtype>(args, bunch, j, i);
                    if (i == width.count) break;
                    left = width.first + i * width.stride;
                }
                const auto tap = [&](int row, int column) CONVOPS_ALWAYS {
                    return static_cast<const Element*>(args.source) +
                           (top + row) * height.source_step + (left + column) * width.source_step;
                };
                if (Taps::holds(whole, left)) [[likely]] {
                    pool_pixel<kDtype>(args, j, i, tap);
                    continue;
                }
                pool_pixel<kDtype>(args, j, i, [&](int row, int column) CONVOPS_ALWAYS {
                    const bool is_there = row < height.taps && column < width.taps &&
                                          Taps::holds(height.valid, top + row) &&
                                          Taps::holds(width.valid, left + column);
                    return is_there ? tap(row, column) : static_cast<const Element*>(args.nothing);
                });
            }
        }
    }

    template <DType kDtype>
    static void run(const WindowArgs& args) {
        const Bunch bunch(args);
        if (bunch.pixels > 0) return pool_rows<kDtype, true>(args, bunch);
        pool_rows<kDtype, false>(args, bunch);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
