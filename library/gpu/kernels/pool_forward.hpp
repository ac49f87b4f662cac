// Max and average pooling, plain or adaptive. A thread loads a tile of taps at a time, so that a
// small window waits for memory once. Overlap between windows is left to the caches.
#pragma once

#include "gpu/kernels/pool_thread.hpp"
#include "gpu/kernels/requantizer.hpp"
#include "gpu/kernels/window_reducer.hpp"

namespace convops::gpu {

template <class T, PoolTile kTile>
class PoolForward {
public:
    using Params = PoolParams;
    static constexpr int kThreads = kPoolThreads;
    static constexpr int kMinBlocks =
        kTile.h * kTile.w > 4 ? 2 : (kTile.reduction == Reduction::kMax ? 4 : 3) - kBlocksGivenUp;

    CONVOPS_DEVICE static void run(const Params& p) {
        const Thread thread(p);
        const Taps d = p.axes[0].window(thread.d);
        const Taps w = p.axes[2].window(thread.w);
        CONVOPS_ROLLED
        for (int row = thread.first_row; row < thread.end_row; ++row) {
            const Taps h = p.axes[1].window(row);
            const bool is_empty = d.count == 0 || h.count == 0 || w.count == 0;
            Reducer reducer(p, is_empty ? -1 : position(p, d.first, h.first, w.first));
            CONVOPS_ROLLED
            for (int plane = 0; plane < d.count; ++plane) {
                add_plane(p, thread, d.first + plane * p.axes[0].dilation.value(), h, w, reducer);
            }
            if constexpr (std::is_integral_v<T>) {
                write_quantized(p, thread, row, reducer, d, h, w);
            } else {
                write(p, thread, row, reducer, d, h, w);
            }
        }
    }

private:
    using Thread = PoolThread<T, kTile>;
    using Taps = PoolAxis::Taps;
    static constexpr int kChannels = Thread::kChannels;
    using Stored = Vector<T, kChannels>;
    using Reducer = WindowReducer<T, kChannels, kTile.reduction>;

    // Unsigned, since it is also taken for taps past a window's end.
    CONVOPS_DEVICE static int position(const Params& p, unsigned d, unsigned h, unsigned w) {
        return static_cast<int>((d * p.axes[1].in.value() + h) * p.axes[2].in.value() + w);
    }

    // A tile of several rows must span the window's width, or the taps would be out of order.
    CONVOPS_DEVICE static void add_plane(const Params& p, const Thread& thread, int d,
                                         const Taps& h, const Taps& w, Reducer& reducer) {
        const int down = p.axes[1].dilation.value();
        const int right = p.axes[2].dilation.value();
        const Stored neutral = filled<T, kChannels>(reducer.neutral());
        CONVOPS_ROLLED
        for (int top = 0; top < h.count; top += kTile.h) {
            CONVOPS_ROLLED
            for (int left = 0; left < w.count; left += kTile.w) {
                const int row = h.first + top * down;
                const int column = w.first + left * right;
                const T* line = thread.source + p.source.offset(0, 0, d, row, column);
                std::array<WordsOf<Stored>, kTile.h * kTile.w> taps;
                CONVOPS_UNROLL
                for (int i = 0; i < kTile.h; ++i) {
                    const T* tap = line;
                    CONVOPS_UNROLL
                    for (int j = 0; j < kTile.w; ++j) {
                        const bool inside = i < h.count - top && j < w.count - left;
                        taps[i * kTile.w + j] = std::bit_cast<WordsOf<Stored>>(
                            inside ? thread.load_source(tap) : neutral);
                        tap = advance(tap, p.tap_steps.column_bytes);
                    }
                    line = advance(line, p.tap_steps.row_bytes);
                }
                CONVOPS_UNROLL
                for (int k = 0; k < kTile.h * kTile.w; ++k) {
                    reducer.add(
                        std::bit_cast<Stored>(taps[k]),
                        position(p, d, row + k / kTile.w * down, column + k % kTile.w * right));
                }
            }
        }
    }

    CONVOPS_DEVICE static void write(const Params& p, const Thread& thread, int row,
                                     Reducer& reducer, const Taps& d, const Taps& h,
                                     const Taps& w) {
        if constexpr (kTile.reduction == Reduction::kAverage) {
            const float scale =
                p.scale != 0 ? p.scale : average_scale(d.counted, h.counted, w.counted);
            CONVOPS_UNROLL
            for (int i = 0; i < kChannels; ++i) reducer.values[i] *= scale;
            thread.finish(row, reducer.values);
        } else if constexpr (kTile.reduction == Reduction::kMax) {
            const auto maxima = std::bit_cast<Stored>(reducer.words);
            if (p.fused) return thread.finish(row, widen(maxima));
            thread.store_result(row, maxima);
        } else {
            Vector<int64_t, kChannels> indices;
            CONVOPS_UNROLL
            for (int i = 0; i < kChannels; ++i) indices[i] = reducer.indices[i];
            thread.store(p.indices,
                         thread.template pixel<int64_t>(p.indices, thread.d, row, thread.w),
                         indices);
            thread.finish(row, reducer.values);
        }
    }

    CONVOPS_DEVICE static void write_quantized(const Params& p, const Thread& thread, int row,
                                               Reducer& reducer, const Taps& d, const Taps& h,
                                               const Taps& w) {
        const int64_t at = thread.offset(p.result, row);
        if constexpr (kTile.reduction == Reduction::kMax) {
            store_codes<kChannels>(static_cast<T*>(p.result.data) + at, reducer.maxima());
        } else {
            const uint32_t taps = d.count * h.count * w.count;
            const uint32_t zero_points = taps * CodeReader<T>(p.requantization).zero_point();
            const int64_t counted =
                std::max<int64_t>(int64_t{d.counted} * h.counted * w.counted, 1);
            Requantizer<kChannels>(p.requantization, thread.channel(),
                                   filled<uint32_t, kChannels>(-zero_points))
                .write(reducer.sums, p.result.data, at, thread.offset(p.addend, row),
                       p.divisor != 0 ? p.divisor : static_cast<float>(counted));
        }
    }
};

}  // namespace convops::gpu
