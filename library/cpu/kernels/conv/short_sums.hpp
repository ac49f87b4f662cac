// The broadcast tile for sums of a few dozen terms, as in first layers, heads and narrow 1x1
// layers. There the general tile spends as long on starting and storing as on multiplying. This one
// takes only the usual stores, prefetches nothing, and gives the same bits.
#pragma once

#include "cpu/kernels/conv/broadcast_loop.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <GemmTile kTile>
class ShortSums {
public:
    static bool takes(const IgemmArgs& args) {
        constexpr int64_t kMostTerms = 64;
        const TileStore& store = args.store;
        if (args.segment_count == 0 || args.segment_count > kMostTerms || store.addend) {
            return false;
        }
        if (store.epilogue &&
            (epilogue_of(store).alpha != 1 || epilogue_of(store).activation > Activation::kClamp)) {
            return false;
        }
        int64_t terms = 0;
        for (const Segment& segment : std::span(args.segments, args.segment_count)) {
            terms += segment.depth;
        }
        return terms <= kMostTerms;
    }

    // Makes the first `rows` rows, which must be whole tiles.
    static void run(const IgemmArgs& args, int64_t rows) {
        with_float_dtype(args.store.dtype, [&]<DType kDtype>() { run_as<kDtype>(args, rows); });
    }

private:
    using Loop = BroadcastLoop<kTile, Floats>;
    static constexpr int kRows = kTile.mr;
    static constexpr int kVectors = kTile.vectors;
    using Sums = Vec[kRows][kVectors];

    // One function for all the dtypes would keep bf16's constants in the registers of the sums.
    template <DType kDtype>
    [[gnu::noinline]] static void run_as(const IgemmArgs& given, int64_t rows) {
        const IgemmArgs args = given;  // a copy, which the stores cannot alias
        const TileStore& store = args.store;
        const bool clamps = store.epilogue && epilogue_of(store).activation != Activation::kNone;
        const Real* bias = store.epilogue ? bias_of(store) : nullptr;
        for (int64_t first = 0; first < rows; first = opaque(first + kRows)) {
            const int64_t* a_offsets = opaque(args.a_offsets + first);
            const Real* a[kRows];
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) a[r] = static_cast<const Real*>(args.a) + a_offsets[r];
            const auto* panel = static_cast<const Real*>(args.b);
            int64_t a_offset = 0;
            for (int64_t column = 0; column < args.columns; column += args.panel_columns) {
                Sums sums = {};
                add_segments(args, a, a_offset, panel, sums);
                a_offset += args.a_panel_step;
                panel += args.b_panel_step;
                const int64_t* c_offsets = opaque(args.c_offsets + first);
                const int64_t columns = std::min(args.columns - column, args.panel_columns);
                if (columns < int64_t{kVectors} * kLanes) [[unlikely]] {
                    spill_and_store(sums, given.store, {c_offsets, first, kRows, column, columns});
                    continue;
                }
                auto* c = static_cast<typename Codec<kDtype>::Element*>(store.c) + column;
                if (kDtype == kRealDtype && store.accumulate) {
                    for_each_result(sums, c, c_offsets,
                                    [](Vec& sum, const void* at)
                                        CONVOPS_ALWAYS { sum += load(at); });
                }
                if (bias) {
                    add_bias(sums, bias + (store.bias_by_row ? first : column), store.bias_by_row);
                }
                if (clamps) clamp_tile(sums, epilogue_of(store));
                write<kDtype>(sums, c, c_offsets);
            }
        }
    }

    CONVOPS_INLINE static void add_segments(const IgemmArgs& args, const Real* (&a)[kRows],
                                            int64_t a_offset, const Real* panel, Sums& sums) {
        const Segment* segment = args.segments;
        const Segment* const end = segment + args.segment_count;
        if (args.has_single_terms) {
            do {
                Loop::step(a, a_offset + segment->a_offset, panel + segment->b_offset, sums);
            } while (++segment != end);
            return;
        }
        do {
            const Real* b = panel + segment->b_offset;
            int64_t k = a_offset + segment->a_offset;
            const int64_t end_k = k + segment->depth;
            CONVOPS_ROLLED  // or it would spill
                for (; k != end_k; k = opaque(k + 1), b += Loop::kNr) Loop::step(a, k, b, sums);
        } while (++segment != end);
    }

    CONVOPS_INLINE static void add_bias(Sums& sums, const Real* bias, bool by_row) {
        if (by_row) return add_row_biases(sums, opaque(bias));
        CONVOPS_UNROLL
        for (int i = 0; i < kRows * kVectors; ++i) {
            sums[i / kVectors][i % kVectors] += load(bias + i % kVectors * kLanes);
        }
    }

    // Calls visit(sum, its address). Left to itself, GCC works out all the addresses on the stack.
    template <class Element, class Visit>
    CONVOPS_INLINE static void for_each_result(Sums& sums, Element* c, const int64_t* c_offsets,
                                               Visit visit) {
        c = opaque(c);
        c_offsets = opaque(c_offsets);
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            const int64_t offset = opaque(c_offsets[r]);
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) visit(sums[r][v], c + v * kLanes + offset);
        }
    }

    template <DType kDtype, class Element>
    CONVOPS_INLINE static void write(Sums& sums, Element* c, const int64_t* c_offsets) {
        PairedWriter<Codec<kDtype>> writer;
        for_each_result(sums, c, c_offsets,
                        [&](Vec sum, Element* at) CONVOPS_ALWAYS { writer.write(sum, at); });
        writer.flush();
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
