// Depthwise and narrow-group convolution, forward and backward-data, channels-last.
//
// A thread keeps a tile of result pixels for a few adjacent channels in registers. It loads each
// source row that the tile needs once, and slides the kernel's rows over it. Adjacent threads take
// adjacent channels, so every access is coalesced, and overlap between tiles is left to the caches.
// No thread waits for another.
//
// With T = uint8_t it takes codes of either sign. The sums of a pass over the kernel's columns are
// whole numbers that the family keeps small enough to be exact in f32, and are added up in s32.
#pragma once

#include "gpu/kernels/requantizer.hpp"
#include "gpu/kernels/sliding_row.hpp"

namespace convops::gpu {

template <class T, SlidingTile kTile>
class GroupedConv {
public:
    using Params = GroupedConvParams;
    static constexpr int kThreads = 128;
    static constexpr bool kIsLargestTile = kTile.h * kTile.columns() > 24;
    static constexpr int kMinBlocks = 3 - (kIsLargestTile ? kBlocksGivenUp : 0);

    CONVOPS_DEVICE static void run(const Params& p) {
        Place at;
        if (!locate(p, at)) return;
        if constexpr (kQuantized) {
            run_on_codes(p, at);
        } else {
            run_on_floats(p, at);
        }
    }

private:
    static constexpr bool kQuantized = std::is_integral_v<T>;
#if defined(__GFX11__) || defined(__GFX12__)
    static constexpr bool kHasRoomToLoadAhead = !kIsLargestTile;  // in RDNA's 256 registers
#else
    static constexpr bool kHasRoomToLoadAhead = true;
#endif
    static constexpr int kOut = kTile.result_vector();
    static constexpr int kPixels = kTile.h * kTile.w;
    using Outputs = Vector<float, kOut>;
    using Sums = std::array<std::array<Outputs, kTile.w>, kTile.h>;
    using Row = SlidingRow<T, kTile.source_vector(), kTile.columns()>;

    struct Place {
        int image;
        int channel;
        Slide d, h, w;
    };

    // Unused unless the problem is quantized.
    struct ZeroPoints {
        CodeReader<uint8_t> source;
        Outputs weights;
    };

    CONVOPS_DEVICE static void run_on_floats(const Params& p, const Place& at) {
        Sums sums{};
        const ZeroPoints zeros = zero_points(p, at.channel);
        CONVOPS_ROLLED
        for (int tap = 0; tap < at.w.taps; tap += kTile.taps) add_columns(p, at, zeros, tap, sums);
        if (!p.fused) return store(p, at, sums);
        CONVOPS_UNROLL
        for (int pixel = 0; pixel < kPixels; ++pixel) {
            store_shared(slot(pixel), sums[pixel / kTile.w][pixel % kTile.w]);
        }
        write_slots<Outputs>(p, at, FusedStore<T, kOut>(p.fusion, at.channel));
    }

    CONVOPS_DEVICE static void run_on_codes(const Params& p, const Place& at) {
        using Totals = Vector<uint32_t, kOut>;
        const ZeroPoints zeros = zero_points(p, at.channel);
        // A phase with no taps takes one empty pass, which clears the slots.
        CONVOPS_ROLLED
        for (int tap = 0; tap < std::max(at.w.taps, 1); tap += kTile.taps) {
            Sums sums{};
            if (at.w.taps > 0) add_columns(p, at, zeros, tap, sums);
            CONVOPS_UNROLL
            for (int pixel = 0; pixel < kPixels; ++pixel) {
                Totals totals = tap > 0 ? load_shared<Totals>(slot(pixel)) : Totals{};
                CONVOPS_UNROLL
                for (int i = 0; i < kOut; ++i) {
                    totals[i] += static_cast<int32_t>(sums[pixel / kTile.w][pixel % kTile.w][i]);
                }
                store_shared(slot(pixel), totals);
            }
        }
        write_slots<Totals>(p, at, Requantizer<kOut>(p.requantization, at.channel));
    }

    CONVOPS_DEVICE static ZeroPoints zero_points(const Params& p, int channel) {
        const Requantization& q = p.requantization;
        ZeroPoints zeros{CodeReader<uint8_t>(q)};
        const bool has_weights_zero = kQuantized && q.buffers.weights_zero_point != nullptr;
        CONVOPS_UNROLL
        for (int i = 0; i < kOut; ++i) {
            if (!has_weights_zero) continue;
            zeros.weights[i] =
                static_cast<float>(load_integer(q.buffers.weights_zero_point, q.weights_dtype,
                                                (channel + i) * q.weights_zero_point_stride));
        }
        return zeros;
    }

    CONVOPS_DEVICE static auto load_row(const Row& row, const T* first, const ZeroPoints& zeros) {
        if constexpr (kQuantized) {
            return row.load(first, zeros.source);
        } else {
            return row.load(first);
        }
    }

    CONVOPS_DEVICE static Outputs load_weights(const float* weights, const ZeroPoints& zeros) {
        auto factors = load_global<Outputs>(weights);
        if constexpr (kQuantized) {
            CONVOPS_UNROLL
            for (int i = 0; i < kOut; ++i) factors[i] -= zeros.weights[i];
        }
        return factors;
    }

    CONVOPS_DEVICE static bool locate(const Params& p, Place& at) {
        const auto [slot, lane] = p.slice_lanes.split(block_index() * kThreads + thread_index());
        const auto [phases, slice] = p.slices.split(slot / kTilesPerSlice);
        const auto [phases_dh, phase_w] = p.axes[2].period.split(phases);
        const auto [phases_d, phase_h] = p.axes[1].period.split(phases_dh);
        const auto [round, phase_d] = p.axes[0].period.split(phases_d);
        const int tile = round * kTilesPerSlice + slot % kTilesPerSlice;
        if (tile >= p.tiles) return false;
        const auto [row, w] = p.axes[2].tiles.split(tile);
        const auto [plane, h] = p.axes[1].tiles.split(row);
        const auto [image, d] = p.axes[0].tiles.split(plane);
        at = {image, (slice * p.slice_lanes.value() + lane) * kOut, p.axes[0].slide(phase_d, d, 1),
              p.axes[1].slide(phase_h, h, kTile.h), p.axes[2].slide(phase_w, w, kTile.w)};
        return at.d.result < p.axes[0].result_size;
    }

    // Adds the kernel's columns from `tap` on, as many as the tile takes at a time.
    CONVOPS_DEVICE static void add_columns(const Params& p, const Place& at,
                                           const ZeroPoints& zeros, int tap, Sums& sums) {
        const SlidingAxis& depth = p.axes[0];
        const SlidingAxis& height = p.axes[1];
        const SlidingAxis& width = p.axes[2];
        const int column = at.w.source + tap * width.step;
        const Row row(column, width.step, width.source_size, p.source_steps.column_bytes);
        const int channel = p.out_per_group.divide(at.channel) * p.in_per_group;
        const int in_channels = kTile.groups > 1 ? kTile.in : p.in_per_group;
        const int rows = at.h.taps == 0 ? 0 : (kTile.h - 1) * height.stride + at.h.taps;

        CONVOPS_ROLLED
        for (int plane = 0; plane < at.d.taps; ++plane) {
            const int d = at.d.source + plane * depth.step;
            if (!is_within(d, depth.source_size)) continue;
            const int first_row =
                (at.d.first_tap + plane * depth.tap_step) * height.kernel + at.h.first_tap;
            const int first_tap = first_row * width.kernel + at.w.first_tap + tap * width.tap_step;
            const float* weights =
                p.weights + (first_tap * in_channels * p.result_channels + at.channel);
            const T* source = p.source.at<T>(at.image, channel, d, at.h.source, column);
            CONVOPS_ROLLED
            for (int r = 0; r < rows; ++r) {
                if (is_within(at.h.source + r * height.step, height.source_size)) {
                    CONVOPS_ROLLED
                    for (int in = 0; in < in_channels; in += kTile.in) {
                        add_row(p, load_row(row, source + in, zeros), zeros,
                                weights + in * p.result_channels, r, at.h.taps, at.w.taps - tap,
                                sums);
                    }
                }
                source = advance(source, p.source_steps.row_bytes);
                weights = advance(weights, p.weight_steps.row_bytes);
            }
        }
    }

    // Source row r meets row r of the kernel in the tile's first row, and earlier ones below it.
    CONVOPS_DEVICE static void add_row(const Params& p, const typename Row::Values& values,
                                       const ZeroPoints& zeros, const float* weights, int r,
                                       int kernel_rows, int taps, Sums& sums) {
        CONVOPS_UNROLL
        for (int i = 0; i < kTile.h; ++i) {
            const int above = i * p.axes[1].stride;
            if (!is_within(r - above, kernel_rows)) continue;
            const float* own = advance(weights, -above * p.weight_steps.row_bytes);
            // With no branch between the taps, their weights are all loaded ahead of their use.
            if (kHasRoomToLoadAhead && taps >= kTile.taps) {
                add_taps(p, values, zeros, own, kTile.taps, sums[i]);
            } else {
                add_taps(p, values, zeros, own, taps, sums[i]);
            }
        }
    }

    // Taps past the kernel's end are skipped, not zeroed: zero times a NaN would spread it.
    CONVOPS_DEVICE static void add_taps(const Params& p, const typename Row::Values& values,
                                        const ZeroPoints& zeros, const float* weights, int taps,
                                        std::array<Outputs, kTile.w>& sums) {
        CONVOPS_UNROLL
        for (int t = 0; t < kTile.taps; ++t) {
            if (t > 0 && t >= taps) break;
            const float* next = weights;
            CONVOPS_UNROLL
            for (int in = 0; in < kTile.in; ++in) {
                const Outputs factors = load_weights(next, zeros);
                next = advance(next, p.weight_in_bytes);
                CONVOPS_UNROLL
                for (int k = 0; k < kTile.w * kOut; ++k) {
                    const int j = k / kOut;
                    const int out = k % kOut;
                    sums[j][out] += values[j * kTile.stride + t][out / kTile.out * kTile.in + in] *
                                    factors[out];
                }
            }
            weights = advance(weights, p.weight_steps.column_bytes);
        }
    }

    CONVOPS_DEVICE static void store(const Params& p, const Place& at, const Sums& sums) {
        T* row = p.result.at<T>(at.image, at.channel, at.d.result, at.h.result, at.w.result);
        const int columns_left = p.axes[2].result_size - at.w.result;
        CONVOPS_UNROLL
        for (int i = 0; i < kTile.h; ++i) {
            if (at.h.result + i * p.axes[1].result_step() >= p.axes[1].result_size) break;
            T* pixel = row;
            CONVOPS_UNROLL
            for (int j = 0; j < kTile.w; ++j) {
                if (j * p.axes[2].result_step() < columns_left) {
                    store_global(pixel, narrow<T>(sums[i][j]));
                }
                pixel = advance(pixel, p.result_steps.column_bytes);
            }
            row = advance(row, p.result_steps.row_bytes);
        }
    }

    // Sums that take an epilogue pass through the thread's own part of shared memory, so that the
    // loop over them stays rolled.
    CONVOPS_DEVICE static int slot(int pixel) {
        return (pixel * kThreads + thread_index()) * int{sizeof(Outputs)};
    }

    template <class Values, class Writer>
    CONVOPS_DEVICE static void write_slots(const Params& p, const Place& at, const Writer& writer) {
        CONVOPS_ROLLED
        for (int pixel = 0; pixel < kPixels; ++pixel) {
            const int h = at.h.result + pixel / kTile.w * p.axes[1].result_step();
            const int w = at.w.result + pixel % kTile.w * p.axes[2].result_step();
            if (h >= p.axes[1].result_size || w >= p.axes[2].result_size) continue;
            writer.write(load_shared<Values>(slot(pixel)), p.result.data,
                         p.result.offset(at.image, at.channel, at.d.result, h, w),
                         p.addend.offset(at.image, at.channel, at.d.result, h, w));
        }
    }
};

}  // namespace convops::gpu
