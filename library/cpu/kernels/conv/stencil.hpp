// Convolution of planes, with pixels in the lanes, and its weight gradient.
#pragma once

#include "cpu/kernels/args/flat.hpp"
#include "cpu/kernels/conv/products.hpp"
#include "cpu/kernels/data/reduce.hpp"

namespace convops::cpu::CONVOPS_ISA {

// The tile's rows are result channels, which share the loads of the source.
template <GemmTile kTile>
struct Stencil {
    using Args = StencilArgs;
    static constexpr KernelShape kShape{kTile.mr, int64_t{kTile.vectors} * kLanes};
    static_assert(kTile.mr * (kTile.vectors + 1) + 1 <= kRegisters, "the tile would spill");

    static void run(const Args& args) {
        for_even_tiles<kTile.vectors, Stencil>(args, (args.count + kLanes - 1) / kLanes);
    }

    template <int kVectors>
    [[gnu::noinline]] static void run(const Args& args, int64_t first, int64_t repeats) {
        const auto* elements = static_cast<const Real*>(args.source);
        const auto* all_weights = static_cast<const Real*>(args.weights);
        auto* totals = static_cast<Real*>(args.sums);
        for (int64_t i = first * kLanes; repeats > 0; --repeats, i += int64_t{kVectors} * kLanes) {
            Vec sums[kTile.mr][kVectors] = {};
            for (const Segment& term : args.terms) {
                const Real* source = elements + term.a_offset + i;
                Vec weights[kTile.mr];
                CONVOPS_UNROLL
                for (int r = 0; r < kTile.mr; ++r) {
                    weights[r] = broadcast_word(all_weights + term.b_offset + r);
                }
                CONVOPS_UNROLL
                for (int v = 0; v < kVectors; ++v) {
                    const Vec pixels = load(source + v * kLanes);
                    CONVOPS_UNROLL
                    for (int r = 0; r < kTile.mr; ++r) add_product(sums[r][v], pixels, weights[r]);
                }
            }
            CONVOPS_UNROLL
            for (int j = 0; j < kTile.mr * kVectors; ++j) {
                store_or_add(sums[j / kVectors][j % kVectors],
                             totals + j / kVectors * args.sum_step + i + j % kVectors * kLanes,
                             kLanes, args.accumulate);
            }
        }
    }
};

// The tile is some terms, which share the loads of the factors.
template <int kMostTerms>
struct StencilGradientTile {
    using Args = StencilGradientArgs;
    static constexpr KernelShape kShape{kMostTerms, kLanes};

    static void run(const Args& args) {
        for_even_tiles<kMostTerms, StencilGradientTile>(args,
                                                        static_cast<int64_t>(args.terms.size()));
    }

    template <int kTerms>
    [[gnu::noinline]] static void run(const Args& args, int64_t first, int64_t repeats) {
        const auto* elements = static_cast<const Real*>(args.source);
        auto* totals = static_cast<Real*>(args.sums);
        const int64_t whole = args.count / kLanes * kLanes;
        const Ints in_tail = lane_numbers() < static_cast<int32_t>(args.count - whole);
        for (const Segment* terms = args.terms.data() + first; repeats > 0;
             --repeats, terms += kTerms) {
            Vec sums[kTerms] = {};
            for (int64_t line = 0; line < args.lines; ++line) {
                const Real* factors =
                    static_cast<const Real*>(args.factors) + line * args.factor_step;
                const Real* sources[kTerms];
                CONVOPS_UNROLL
                for (int t = 0; t < kTerms; ++t) {
                    sources[t] = elements + terms[t].a_offset + line * args.source_step;
                }
                for (int64_t i = 0; i < whole; i = opaque(i + kLanes)) {
                    const Vec factor = load(factors + i);
                    CONVOPS_UNROLL
                    for (int t = 0; t < kTerms; ++t) {
                        sums[t] = fma(load(sources[t] + i), factor, sums[t]);
                    }
                }
                if (whole == args.count) continue;
                const Vec factor = load(factors + whole);
                CONVOPS_UNROLL
                for (int t = 0; t < kTerms; ++t) {
                    sums[t] += in_tail ? load(sources[t] + whole) * factor : Vec{};
                }
            }
            CONVOPS_UNROLL
            for (int t = 0; t < kTerms; ++t) {
                Vec one[] = {sums[t]};
                totals[terms[t].b_offset] += Reducer<Reduction::kSum>::across_lanes(one)[0];
            }
        }
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
