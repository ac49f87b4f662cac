// The indirect GEMM on AMX, for bf16 or for codes. A tile of A is 16 rows of the source, read where
// they lie. A tile of B is 16 columns of a panel, whose layout is that of the vector kernels. A
// step loads each of a block's tiles of A and B once, and multiplies every pair of them.
//
// The host's other libraries load configurations of their own, so each call loads its own and
// releases it.
#pragma once

#include "cpu/kernels/amx/pending_sums.hpp"

namespace convops::cpu::CONVOPS_ISA {

// The tile registers that hold sums.
struct AmxBlock {
    int row_tiles;
    int column_tiles;
};

// The words of a step. It takes as long whatever they are, and what whole steps leave of a segment
// must be copied. So 40 words go as 4 steps of 10, but 29 as one of 16 and a copy of 13.
inline int64_t choose_step_words(int64_t segment_words) {
    constexpr int64_t kCopySteps = 2;  // that take as long as the copy
    const int64_t fewest = (segment_words + kTileRowWords - 1) / kTileRowWords;
    for (int64_t steps = fewest; steps <= fewest + kCopySteps; ++steps) {
        if (segment_words % steps == 0) return segment_words / steps;
    }
    return kTileRowWords;
}

template <AmxBlock kBlock>
class Amx {
    static constexpr int kRowTiles = kBlock.row_tiles;
    static constexpr int kColumnTiles = kBlock.column_tiles;
    static constexpr int64_t kElementBytes = size_of(kNativeDtype);

public:
    using Args = IgemmArgs;
    static constexpr KernelTypes kTypes{kHasDots ? DType::kU8 : DType::kBF16, kNativeDtype,
                                        kHasDots ? DType::kS32 : DType::kF32,
                                        Multiplier::kAmxTiles};
    static constexpr KernelReads kReads{
        .words_at_once = kAmxStepWords, .whole_words = true, .between_rows = true};
    static constexpr KernelShape kShape{int64_t{kRowTiles} * kTileRows,
                                        int64_t{kColumnTiles} * kLanes, kWordBytes / kElementBytes};

    static void run(const Args& args) {
        assert(args.panel_columns > 0 && args.panel_columns <= kShape.nr);
        if (args.segment_count == 0) return store_zeros(args);
        const RowTiles rows(args.a_offsets, args.rows);
        Call call{args, rows.height(), rows.stride() * kElementBytes,
                  choose_step_words(words_of(args.segments[0])), overflows_l1(args)};
        Pending pending(args);
        configure(call);
        for (int64_t first = 0; first < args.rows; first += call.block.count) {
            call.block = rows.block_from<kRowTiles>(first);
            multiply_block<kRowTiles>(call, pending);
        }
        release_tiles();
        pending.store_all();
    }

private:
    using Pending = PendingSums<kRowTiles, kColumnTiles>;

    static constexpr int kFirstA = kRowTiles * kColumnTiles;  // the sums' registers come first
    static constexpr int kFirstB = kFirstA + kRowTiles;
    static constexpr int64_t kPanelRowBytes = kShape.nr * kWordBytes;
    static_assert(kFirstB + kColumnTiles <= kTileRegisters, "the block needs too many tiles");
    static_assert(kLanes == kTileRowWords, "a row of a tile is one vector");

    struct Call {
        const Args& args;
        int64_t height;
        int64_t a_stride_bytes;
        int64_t step_words;
        bool streams_b;
        RowBlock<kRowTiles> block{};
    };

    static int64_t words_of(const Segment& segment) {
        return (segment.depth + kShape.kr - 1) / kShape.kr;
    }

    // Whether the weights would push a block's rows out of L1, and be gone before the next block.
    static bool overflows_l1(const Args& args) {
        constexpr int64_t kMostResidentBytes = 32 << 10;
        const int64_t words = args.segment_count * words_of(args.segments[0]);
        return words * args.columns * kWordBytes > kMostResidentBytes;
    }

    static void configure(const Call& call) {
        TileConfig config;
        for (int tile = 0; tile < kFirstB + kColumnTiles; ++tile) {
            const bool is_a = tile >= kFirstA && tile < kFirstB;
            config.rows[tile] =
                static_cast<uint8_t>(tile < kFirstB ? call.height : call.step_words);
            config.row_bytes[tile] =
                static_cast<uint16_t>((is_a ? call.step_words : kLanes) * kWordBytes);
        }
        configure_tiles(&config);
    }

    static int64_t columns_from(const Args& args, int64_t column) {
        const int64_t left = args.columns - column;
        return left < args.panel_columns ? left : args.panel_columns;
    }

    // Sums of no terms. Each row takes the first row of the tiles.
    static void store_zeros(const Args& args) {
        Pending pending(args);
        for (int v = 0; v < kColumnTiles; ++v) *pending.tile(0, v) = Vec{};
        for (int64_t first = 0; first < args.rows; first += kShape.mr) {
            const int64_t left = args.rows - first;
            for (int64_t column = 0; column < args.columns; column += args.panel_columns) {
                pending.hold({.first = first, .count = left < kShape.mr ? left : kShape.mr}, column,
                             columns_from(args, column));
                pending.store_all();
            }
        }
    }

    // Tile registers are not renamed, so each is loaded just before its first product, while the
    // products of the others still run.
    template <int kTiles>
    CONVOPS_INLINE static void step(const uint8_t* const (&a)[kTiles], int64_t k_bytes,
                                    int64_t a_stride_bytes, const uint8_t* b, bool streams_b) {
        for_each_constant<kTiles * kColumnTiles>([&]<int kC>() CONVOPS_ALWAYS {
            constexpr int kRow = kC / kColumnTiles;
            constexpr int kColumn = kC % kColumnTiles;
            constexpr int kA = kFirstA + kRow;
            constexpr int kB = kFirstB + kColumn;
            if (kColumn == 0) tile_load<kA>(a[kRow] + k_bytes, a_stride_bytes);
            if (kRow == 0 && streams_b) {
                tile_stream<kB>(b + kColumn * kVectorBytes, kPanelRowBytes);
            } else if (kRow == 0) {
                tile_load<kB>(b + kColumn * kVectorBytes, kPanelRowBytes);
            }
            if constexpr (kHasDots) {
                tile_dot_codes<kC, kA, kB>();
            } else {
                tile_dot_bf16<kC, kA, kB>();
            }
        });
    }

    // A step of fewer words, on copies that are filled up with zeros. Zeros in only one of the two
    // would not cancel a NaN in the other.
    template <int kTiles>
    [[gnu::noinline]] static void short_step(const Call& call, const uint8_t* const (&a)[kTiles],
                                             int64_t k_bytes, const uint8_t* b, int64_t words) {
        Bytes rows[kTiles][kTileRows];
        const uint8_t* copies[kTiles];
        for (int t = 0; t < kTiles; ++t) {
            copies[t] = reinterpret_cast<const uint8_t*>(rows[t]);
            for (int64_t r = 0; r < call.height; ++r) {
                rows[t][r] =
                    load_some_bytes(a[t] + k_bytes + r * call.a_stride_bytes, words * kWordBytes);
            }
        }
        Bytes weights[kTileRowWords * kColumnTiles];
        for (int64_t i = 0; i < call.step_words * kColumnTiles; ++i) {
            weights[i] = i < words * kColumnTiles ? load<Bytes>(b + i * kVectorBytes) : Bytes{};
        }
        step(copies, 0, kVectorBytes, reinterpret_cast<const uint8_t*>(weights), false);
    }

    template <int kTiles>
    CONVOPS_INLINE static void add_segments(const Call& call, const uint8_t* const (&a)[kTiles],
                                            const uint8_t* panel, Pending& pending) {
        // Copies, since each tile load makes the compiler forget what memory holds.
        const int64_t step_words = call.step_words;
        const int64_t a_stride_bytes = call.a_stride_bytes;
        const bool streams_b = call.streams_b;
        for (const Segment& segment : std::span(call.args.segments, call.args.segment_count)) {
            const uint8_t* b = panel + segment.b_offset * kElementBytes;
            int64_t k_bytes = segment.a_offset * kElementBytes;
            int64_t left = words_of(segment);
            CONVOPS_ROLLED
            for (; left >= step_words; left -= step_words) {
                step(a, k_bytes, a_stride_bytes, b, streams_b);
                pending.store_some();
                k_bytes += step_words * kWordBytes;
                b += step_words * kPanelRowBytes;
            }
            if (left > 0) short_step(call, a, k_bytes, b, left);
        }
    }

    // Takes a block's rows through all the panels.
    template <int kTiles>
    static void multiply_block(const Call& call, Pending& pending) {
        if constexpr (kTiles > 1) {
            if (call.block.tiles < kTiles) return multiply_block<kTiles - 1>(call, pending);
        }
        const Args& args = call.args;
        const auto* source = static_cast<const uint8_t*>(args.a);
        const auto* panel = static_cast<const uint8_t*>(args.b);
        for (int64_t column = 0; column < args.columns; column += args.panel_columns) {
            const uint8_t* a[kTiles];
            CONVOPS_UNROLL
            for (int t = 0; t < kTiles; ++t) {
                a[t] = source + call.block.tile_offsets[t] * kElementBytes;
            }
            for_each_constant<kTiles * kColumnTiles>([]<int kC>()
                                                         CONVOPS_ALWAYS { tile_zero<kC>(); });
            add_segments(call, a, panel, pending);
            pending.store_all();
            for_each_constant<kTiles * kColumnTiles>([&]<int kC>() CONVOPS_ALWAYS {
                tile_store<kC>(pending.tile(kC / kColumnTiles, kC % kColumnTiles),
                               Pending::kStrideBytes);
            });
            pending.hold(call.block, column, columns_from(args, column));
            source += args.a_panel_step * kElementBytes;
            panel += args.b_panel_step * kElementBytes;
        }
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
