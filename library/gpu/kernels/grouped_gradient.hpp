// The weight gradient of depthwise and narrow-group convolutions, channels-last.
//
// A thread keeps the sums of a block of taps for a few adjacent channels in registers, and walks
// runs of pixels, sliding along x as the forward kernel does. The threads for the other taps of
// those pixels are in the same block, so memory is read once. A block adds up its threads in a
// fixed order and writes one partial gradient; SumPartials finishes.
#pragma once

#include "gpu/kernels/sliding_row.hpp"

namespace convops::gpu {

template <class T, SlidingTile kTile>
class GroupedGradient {
public:
    using Params = GroupedGradientParams;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& p) {
        const auto [split, column_block] = p.column_blocks.split(block_index());
        const auto [row, local_column] = p.width.split(thread_index());
        const int column_index = column_block * p.width.value() + local_column;
        const bool active = row < p.rows && column_index < p.columns;
        const Column column = locate(p, column_index);

        Sums sums{};
        const int end = active ? std::min(p.tiles, (split + 1) * p.tiles_per_split) : 0;
        CONVOPS_ROLLED
        for (int tile = split * p.tiles_per_split + row; tile < end; tile += p.rows) {
            add_tile(p, column, tile, sums);
        }
        CONVOPS_UNROLL
        for (int i = 0; i < kVectors; ++i) store_shared(slot(i, thread_index()), sums[i]);
        barrier();
        CONVOPS_ROLLED
        for (int i = row; active && i < kVectors; i += p.rows) {
            write_sum(p, column, i, local_column, p.partials + split * p.partial_size);
        }
    }

private:
    static constexpr int kOut = kTile.result_vector();
    static constexpr int kVectors = kTile.h * kTile.taps * kTile.in;
    using Outputs = Vector<float, kOut>;
    using Sums = std::array<Outputs, kVectors>;  // [kernel row][tap][in]
    using XRow = SlidingRow<T, kTile.source_vector(), kTile.columns()>;
    using YRow = SlidingRow<T, kOut, kTile.w>;

    // The first of a thread's weights.
    struct Column {
        int channel;
        int in;
        int d, h, w;
    };

    CONVOPS_DEVICE static int slot(int vector, int thread) {
        return (vector * kThreads + thread) * int{sizeof(Outputs)};
    }

    CONVOPS_DEVICE static Column locate(const Params& p, int index) {
        const auto [part, lane] = p.slice_lanes.split(index);
        const auto [block, in] = p.in_steps.split(part);
        const auto [block_dh, w] = p.tap_blocks[2].split(block);
        const auto [block_d, h] = p.tap_blocks[1].split(block_dh);
        const auto [slice, d] = p.tap_blocks[0].split(block_d);
        return {(slice * p.slice_lanes.value() + lane) * kOut, in * kTile.in, d, h * kTile.h,
                w * kTile.taps};
    }

    // Taps past the kernel's end are summed too, and dropped later.
    CONVOPS_DEVICE static void add_tile(const Params& p, const Column& column, int tile,
                                        Sums& sums) {
        const SlidingAxis& width = p.axes[2];
        const auto [y_row, run] = width.tiles.split(tile);
        const auto [plane, y_h] = p.axes[1].tiles.split(y_row);
        const auto [image, y_d] = p.axes[0].tiles.split(plane);
        const Slide d = p.axes[0].slide(0, y_d, 1);
        const Slide h = p.axes[1].slide(0, y_h, 1);
        const Slide w = width.slide(0, run, kTile.w);
        const int x_d = d.source + column.d * p.axes[0].step;
        if (d.result >= p.axes[0].result_size || h.result >= p.axes[1].result_size ||
            !is_within(x_d, p.axes[0].source_size)) {
            return;
        }

        const typename YRow::Values y =
            YRow(w.result, width.step, width.result_size, p.y_steps.column_bytes)
                .load(p.y.at<T>(image, column.channel, d.result, h.result, w.result));
        const int x_w = w.source + column.w * width.step;
        const XRow x_row(x_w, width.step, width.source_size, p.x_steps.column_bytes);
        const int x_channel = p.out_per_group.divide(column.channel) * p.in_per_group + column.in;
        const int x_h = h.source + column.h * p.axes[1].step;
        const T* first = p.x.at<T>(image, x_channel, x_d, x_h, x_w);
        std::array<typename XRow::Values, kTile.h> x;
        CONVOPS_UNROLL
        for (int i = 0; i < kTile.h; ++i) {
            x[i] = x_row.load(first, is_within(x_h + i * p.axes[1].step, p.axes[1].source_size));
            first = advance(first, p.x_steps.row_bytes);
        }

        CONVOPS_UNROLL
        for (int j = 0; j < kTile.w; ++j) {
            // Past the edge y is zero, but x may be a NaN that these taps never meet.
            if (w.result + j * width.step >= width.result_size) break;
            CONVOPS_UNROLL
            for (int k = 0; k < kVectors; ++k) {
                const auto& tap =
                    x[k / kTile.in / kTile.taps][j * kTile.stride + k / kTile.in % kTile.taps];
                CONVOPS_UNROLL
                for (int out = 0; out < kOut; ++out) {
                    sums[k][out] += tap[out / kTile.out * kTile.in + k % kTile.in] * y[j][out];
                }
            }
        }
    }

    CONVOPS_DEVICE static void write_sum(const Params& p, const Column& column, int vector,
                                         int local_column, float* partial) {
        const int h = column.h + vector / kTile.in / kTile.taps;
        const int w = column.w + vector / kTile.in % kTile.taps;
        if (h >= p.axes[1].kernel || w >= p.axes[2].kernel) return;
        Outputs sum{};
        for (int row = 0; row < p.rows; ++row) {
            const auto term =
                load_shared<Outputs>(slot(vector, row * p.width.value() + local_column));
            CONVOPS_UNROLL
            for (int out = 0; out < kOut; ++out) sum[out] += term[out];
        }
        const int tap = (column.d * p.axes[1].kernel + h) * p.axes[2].kernel + w;
        const int in = tap * p.in_per_group + column.in + vector % kTile.in;
        store_global(partial + (in * p.y_channels + column.channel), sum);
    }
};

}  // namespace convops::gpu
