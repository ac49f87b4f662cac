// Depthwise convolution, with channels in the lanes. A tile is some pixels of one or two result
// rows. A source row that both read is loaded once.
#pragma once

#include "cpu/kernels/conv/sliding_window.hpp"
#include "cpu/kernels/conv/tile_store.hpp"

namespace convops::cpu::CONVOPS_ISA {

struct DepthwiseTile {
    int rows;
    int pixels;
};

template <DepthwiseTile kTile, DType kDtype, int kTaps, int kStride>
class DepthwiseWindow {
public:
    [[gnu::noinline]] static void run(const DepthwiseArgs& args) {
        for (Rows rows{args.sets, args.source_rows}; rows.set != args.sets + args.set_count;
             ++rows.set) {
            for_each_tile<kPixels, kTaps, kStride>(args.columns,
                                                   [&]<bool kChecked>(int64_t first, Range valid) {
                                                       tile<kChecked>(args, rows, first, valid);
                                                   });
            rows.sources += rows.set->source_rows;
        }
    }

private:
    using Element = typename Codec<kDtype>::Element;
    static constexpr int kRows = kTile.rows;
    static constexpr int kPixels = kTile.pixels;
    using Sums = Vec[kRows][kPixels][1];
    using InRegisters =
        RegisterStore<kNativeDtype == DType::kF32 ? kDtype : kNativeDtype, kPixels, 1>;
    static_assert(kRows <= kDepthwiseRows);

    // One vector of channels is too little work for a call of the spilled store.
    static constexpr int kSpilledVectors = 8;

    struct Rows {
        const DepthwiseRowSet* set;
        const DepthwiseSourceRow* sources;
    };

    // One source row of a tile, from its first column.
    struct Line {
        const Element* first;
        int64_t step;
        int64_t lanes;
        Range valid;
        const Real* weights;
        int64_t tap_step;
        const DepthwiseSourceRow& row;

        CONVOPS_INLINE Line from_tap(int64_t tap) const {
            return {first + tap * step,       step,     lanes, {valid.begin - tap, valid.end - tap},
                    weights + tap * tap_step, tap_step, row};
        }
    };

    // Adds kRun taps of a source row to the result rows from kFirst to kLast.
    template <int kFirst, int kLast, bool kChecked, int kRun = kTaps>
    CONVOPS_INLINE static void slide(const Line& line, Sums& sums) {
        constexpr int kColumns = (kPixels - 1) * kStride + kRun;
        Vec taps[kRows][kRun];
        CONVOPS_UNROLL
        for (int r = kFirst; r <= kLast; ++r) {
            const Real* tap = line.weights + line.row.weights[r];
            CONVOPS_UNROLL
            for (int t = 0; t < kRun; ++t, tap += line.tap_step) taps[r][t] = load(tap);
        }
        const PaddedColumns<kRun, kColumns, kChecked> padded(line.valid);
        const Element* column = line.first;
        CONVOPS_UNROLL
        for (int i = 0; i < kColumns; ++i, column += line.step) {
            // Hiding the pointer keeps GCC from working out every column's offset on the stack.
            asm("" : "+r"(column));
            if (padded.contains(i)) continue;
            const Vec value = read_channels<kDtype>(column, line.lanes);
            CONVOPS_UNROLL
            for (int t = i % kStride; t < kRun; t += kStride) {
                const int p = (i - t) / kStride;
                if (i < t || p >= kPixels) continue;
                CONVOPS_UNROLL
                for (int r = kFirst; r <= kLast; ++r) add_product(sums[r][p][0], value, taps[r][t]);
            }
        }
    }

    template <bool kChecked>
    CONVOPS_INLINE static void any_window(const DepthwiseColumns& columns, const Line& line,
                                          const Real* weights, Vec (&sums)[kPixels][1]) {
        const int64_t stride = columns.stride;
        for (int64_t t = 0; t < columns.taps; ++t) {
            int64_t i = t * columns.dilation;
            // Under a window that is wider than the image, most taps are on padding for a whole
            // tile.
            if (kChecked && i >= line.valid.end) break;
            if (kChecked && i + (kPixels - 1) * stride < line.valid.begin) continue;
            const Vec tap = load(weights + t * line.tap_step);
            const Element* column = line.first + i * line.step;
            CONVOPS_UNROLL
            for (int p = 0; p < kPixels; ++p, i += stride, column += stride * line.step) {
                if (kChecked && (i < line.valid.begin || i >= line.valid.end)) continue;
                add_product(sums[p][0], read_channels<kDtype>(column, line.lanes), tap);
            }
        }
    }

    template <int kRow, bool kChecked>
    CONVOPS_INLINE static void add_to_one_row(const DepthwiseColumns& columns, const Line& line,
                                              Sums& sums) {
        if (line.row.weights[kRow] == kNoTaps) return;
        if constexpr (kStride == 0) {
            any_window<kChecked>(columns, line, line.weights + line.row.weights[kRow], sums[kRow]);
        } else if constexpr (kTaps == 0) {
            for_each_tap_run(columns.taps, (kPixels - 1) * kStride + 1, line.valid,
                             [&]<int kRun>(int64_t tap) CONVOPS_ALWAYS {
                                 slide<kRow, kRow, kChecked, kRun>(line.from_tap(tap), sums);
                             });
        } else {
            slide<kRow, kRow, kChecked>(line, sums);
        }
    }

    template <bool kChecked>
    CONVOPS_INLINE static void add_line(const DepthwiseColumns& columns, const Line& line,
                                        Sums& sums) {
        constexpr bool kTapsFit = kRows * (kPixels + kTaps) + 1 <= kRegisters;
        if constexpr (kRows == 2 && kTaps != 0 && kTapsFit && !kChecked) {
            if (line.row.weights[0] != kNoTaps && line.row.weights[1] != kNoTaps) {
                return slide<0, 1, kChecked>(line, sums);
            }
        }
        add_to_one_row<0, kChecked>(columns, line, sums);
        if constexpr (kRows == 2) add_to_one_row<1, kChecked>(columns, line, sums);
    }

    // Into L2, for one vector of channels of the tile at pixel `first`. `source` is at that tile's
    // first column and that vector.
    CONVOPS_INLINE static void prefetch_tile(const DepthwiseArgs& args, const Rows& rows,
                                             const Element* source, int64_t first,
                                             int64_t channel) {
        const DepthwiseColumns& columns = args.columns;
        const int64_t count = rows.set->source_rows;
        for (int64_t r = std::max<int64_t>(count - args.prefetched_rows, 0); r < count; ++r) {
            const Element* row = source + rows.sources[r].offset;
            CONVOPS_ROLLED
            for (int i = 0; i < kPixels * kStride; ++i) {
                __builtin_prefetch(row + i * columns.source_step, 0, 2);
            }
        }
        const int64_t result_bytes = size_of(args.store.dtype);
        for (int64_t r = 0; r < rows.set->result_rows; ++r) {
            const char* row = static_cast<const char*>(args.store.c) +
                              (rows.set->result_offsets[r] + channel) * result_bytes;
            CONVOPS_ROLLED
            for (int64_t p = first; p < first + kPixels; ++p) {
                __builtin_prefetch(row + p * columns.result_step * result_bytes, 0, 2);
            }
        }
    }

    template <bool kChecked>
    [[gnu::noinline]] static void tile(const DepthwiseArgs& args, const Rows& rows, int64_t first,
                                       Range valid) {
        const DepthwiseColumns& columns = args.columns;
        const int64_t step = columns.source_step;
        const int64_t left = columns.pixels - first;
        const int64_t pixels = kChecked && left < kPixels ? left : kPixels;
        int64_t offsets[kRows][kPixels];
        for (int r = 0; r < kRows; ++r) {
            CONVOPS_UNROLL
            for (int p = 0; p < kPixels; ++p) {
                offsets[r][p] = rows.set->result_offsets[r] + (first + p) * columns.result_step;
            }
        }
        const Element* source = static_cast<const Element*>(args.source) - valid.begin * step;
        const DepthwiseSourceRow* end = rows.sources + rows.set->source_rows;
        const auto* weights = static_cast<const Real*>(args.weights);
        const bool has_two_rows = kRows == 2 && rows.set->result_rows == 2;
        const Rows next{rows.set + 1, end};
        const bool prefetches =
            kStride != 0 && args.prefetched_rows > 0 && next.set != args.sets + args.set_count;
        Vec spilled[kRows][kPixels][kSpilledVectors];
        int64_t stored = 0;  // channels
        for (int64_t c = 0; c < args.channels; c += kLanes, weights += args.vector_step) {
            const int64_t lanes = lanes_left(args.channels - c);
            if (prefetches) [[unlikely]] {
                prefetch_tile(args, next, source + c, first, c);
            }
            Sums sums = {};
            for (const DepthwiseSourceRow* row = rows.sources; row != end; ++row) {
                add_line<kChecked>(
                    columns,
                    {source + row->offset + c, step, lanes, valid, weights, args.tap_step, *row},
                    sums);
            }
            // Where only the tiles at an edge are checked, those do without a path in registers.
            const TilePlace place{offsets[0], 0, pixels, c, lanes};
            if ((!kChecked || kTaps == 0) && InRegisters::takes(args.store, place)) [[likely]] {
                InRegisters(sums[0], place).store(args.store);
                if (has_two_rows) {
                    const TilePlace below{offsets[kRows - 1], 0, pixels, c, lanes};
                    InRegisters(sums[kRows - 1], below).store(args.store);
                }
                stored = c + lanes;
                continue;
            }
            const int64_t slot = (c - stored) / kLanes;
            CONVOPS_UNROLL
            for (int i = 0; i < kRows * kPixels; ++i) {
                spilled[i / kPixels][i % kPixels][slot] = sums[i / kPixels][i % kPixels][0];
            }
            if (slot + 1 < kSpilledVectors && c + lanes < args.channels) continue;
            for (int r = 0; r < (has_two_rows ? 2 : 1); ++r) {
                store_spilled_tile(spilled[r][0], kSpilledVectors, args.store,
                                   {offsets[r], 0, pixels, stored, c + lanes - stored});
            }
            stored = c + lanes;
        }
    }
};

template <DepthwiseTile kTile>
struct Depthwise {
    using Args = DepthwiseArgs;
    static constexpr KernelShape kShape{.mr = kTile.pixels, .nr = kLanes, .height = kTile.rows};

    static void run(const Args& args) {
        with_float_dtype(args.source_dtype, [&]<DType kDtype>() {
            with_window(args.columns, [&]<int kTaps, int kStride>() {
                if constexpr (depthwise_reads(kDtype, kNativeDtype, kTaps)) {
                    DepthwiseWindow<kTile, kDtype, kTaps, kStride>::run(args);
                } else {
                    __builtin_trap();
                }
            });
        });
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
