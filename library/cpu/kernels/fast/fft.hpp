// The Fourier transform of one block, as args/fft.hpp describes it. All of a node's butterflies
// have the same twiddle factor, so they take whole vectors and no shuffles. Only the nodes within a
// vector need a transposition. A convolution needs the frequencies in no order, so none is
// restored.
#pragma once

#include "cpu/kernels/args/fft.hpp"
#include "cpu/kernels/data/transpose.hpp"
#include "cpu/kernels/fast/complex.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Splits node kNode of a tree over `values`, and then its descendants. twiddle(entry) gives the
// factors of that tree's root.
template <int kNode = 1, int kCount, class Twiddle>
CONVOPS_INLINE void split_nodes(Complex (&values)[kCount], Twiddle twiddle) {
    constexpr int kSpan = kCount / std::bit_floor(unsigned{kNode});
    constexpr int kFirst = kNode * kSpan - kCount;
    const Complex factor = twiddle(kNode / 2);
    CONVOPS_UNROLL
    for (int i = kFirst; i < kFirst + kSpan / 2; ++i) {
        const Complex low = values[i];
        const Complex high = times(values[i + kSpan / 2], factor);
        if constexpr (kNode > 1 && kNode % 2 == 1) {
            values[i] = {low.re - high.im, low.im + high.re};
            values[i + kSpan / 2] = {low.re + high.im, low.im - high.re};
        } else {
            values[i] = low + high;
            values[i + kSpan / 2] = low - high;
        }
    }
    if constexpr (kSpan > 2) {
        split_nodes<2 * kNode>(values, twiddle);
        split_nodes<2 * kNode + 1>(values, twiddle);
    }
}

// Undoes that, but for a factor of two at each level.
template <int kNode = 1, int kCount, class Twiddle>
CONVOPS_INLINE void join_nodes(Complex (&values)[kCount], Twiddle twiddle) {
    constexpr int kSpan = kCount / std::bit_floor(unsigned{kNode});
    constexpr int kFirst = kNode * kSpan - kCount;
    if constexpr (kSpan > 2) {
        join_nodes<2 * kNode>(values, twiddle);
        join_nodes<2 * kNode + 1>(values, twiddle);
    }
    const Complex factor = twiddle(kNode / 2);
    CONVOPS_UNROLL
    for (int i = kFirst; i < kFirst + kSpan / 2; ++i) {
        const Complex even = values[i];
        const Complex odd = values[i + kSpan / 2];
        values[i] = even + odd;
        if constexpr (kNode > 1 && kNode % 2 == 1) {
            values[i + kSpan / 2] = times_conjugate({even.im - odd.im, odd.re - even.re}, factor);
        } else {
            values[i + kSpan / 2] = times_conjugate(even - odd, factor);
        }
    }
}

// Neighbouring nodes of one level of the tree.
struct Nodes {
    int64_t first;
    int64_t count;
    int64_t span;  // the vectors of each

    // Where they begin in a block's real parts.
    Real* in(const FftArgs& args) const {
        return static_cast<Real*>(args.block) + first * span * kLanes - args.size / 2;
    }
};

// Splits each node into kRadix, or joins it from them, in one pass over its vectors.
template <int kRadix, bool kJoins>
[[gnu::noinline]] void fft_pass(const FftArgs& args, Nodes nodes) {
    const int64_t im_offset = args.size / 2;
    const int64_t leg = nodes.span / kRadix * kLanes;
    const auto* node_factors = static_cast<const Real*>(args.twiddles.nodes);
    Real* at = nodes.in(args);
    for (int64_t node = nodes.first; node < nodes.first + nodes.count; ++node) {
        Complex factors[kRadix / 2];
        CONVOPS_UNROLL
        for (int entry = 0; entry < kRadix / 2; ++entry) {
            const Real* factor = node_factors + 2 * twiddled_node(node, entry);
            factors[entry] = {splat(factor[0]), splat(factor[1])};
        }
        const auto twiddle = [&](int entry) CONVOPS_ALWAYS { return factors[entry]; };
        for (const Real* end = at + leg; at < end; at += kLanes) {
            Complex values[kRadix];
            CONVOPS_UNROLL
            for (int i = 0; i < kRadix; ++i) values[i] = load_complex(at + i * leg, im_offset);
            if constexpr (kJoins) {
                join_nodes(values, twiddle);
            } else {
                split_nodes(values, twiddle);
            }
            CONVOPS_UNROLL
            for (int i = 0; i < kRadix; ++i) store_complex(values[i], at + i * leg, im_offset);
        }
        at += (kRadix - 1) * leg;
    }
}

template <Vec Complex::* kPart>
CONVOPS_INLINE void load_transposed(const Real* from, Complex (&values)[kLanes]) {
    Vec square[kLanes];
    CONVOPS_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = load(from + i * kLanes);
    transpose(square);
    CONVOPS_UNROLL
    for (int i = 0; i < kLanes; ++i) values[i].*kPart = square[i];
}

template <Vec Complex::* kPart>
CONVOPS_INLINE void store_transposed(const Complex (&values)[kLanes], Real* to) {
    Vec square[kLanes];
    CONVOPS_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = values[i].*kPart;
    transpose(square);
    CONVOPS_UNROLL
    for (int i = 0; i < kLanes; ++i) store(square[i], to + i * kLanes);
}

// With both kSplits and kJoins it is a correlation, whose products never leave the registers.
template <bool kSplits, bool kJoins>
struct Fft {
    // The 16 streams of a radix of 8 would evict each other: they all lie in one set of the L1.
    static constexpr int kMostRadix = 4;
    static constexpr int64_t kPointReals = point_reals(kLanes);
    static constexpr int64_t kCachedBytes = 16 << 10;  // nodes that stay in L1 down to their leaves
    static constexpr int64_t kCachedVectors = kCachedBytes / sizeof(Complex);
    static constexpr int64_t kPrefetchedPoints = 32;
    static_assert(kCachedVectors >= kMostRadix * kLanes, "a node would be less than a leaf");

    static void run(const FftArgs& args) {
        assert(std::has_single_bit(static_cast<uint64_t>(args.size)));
        assert(args.size >= leaf_reals(kLanes));
        descend(args, {1, 1, args.size / kPointReals});
    }

    static void descend(const FftArgs& args, Nodes nodes) {
        if (nodes.span == 1) return leaves(args, nodes);
        if (nodes.span < kMostRadix) return by_radix<2>(args, nodes);
        if (nodes.count == 1 || nodes.count * nodes.span <= kCachedVectors) {
            return by_radix<kMostRadix>(args, nodes);
        }
        for (int64_t i = 0; i < nodes.count; ++i) descend(args, {nodes.first + i, 1, nodes.span});
    }

    template <int kRadix>
    CONVOPS_INLINE static void by_radix(const FftArgs& args, Nodes nodes) {
        if constexpr (kSplits) fft_pass<kRadix, false>(args, nodes);
        descend(args, {nodes.first * kRadix, nodes.count * kRadix, nodes.span / kRadix});
        if constexpr (kJoins) fft_pass<kRadix, true>(args, nodes);
    }

    [[gnu::noinline]] static void leaves(const FftArgs& args, Nodes nodes) {
        const int64_t im_offset = args.size / 2;
        const int64_t step = args.point_step;
        const int64_t first_point = nodes.first - args.size / kPointReals;
        const Vec scale = splat(static_cast<Real>(args.scale));
        const Real* factors =
            static_cast<const Real*>(args.twiddles.leaves) + first_point / 2 * kPointReals;
        Real* point = static_cast<Real*>(args.spectrum) + first_point * step;
        Real* at = nodes.in(args);
        const auto twiddle = [&](int entry) CONVOPS_ALWAYS {
            return load_complex(factors + entry * kPointReals);
        };
        for (int64_t leaf = 0; leaf < nodes.count / kLanes; ++leaf) {
            Complex values[kLanes];
            if constexpr (kSplits) {
                load_transposed<&Complex::re>(at, values);
                load_transposed<&Complex::im>(at + im_offset, values);
                split_nodes(values, twiddle);
            }
            CONVOPS_UNROLL
            for (int i = 0; i < kLanes; ++i, point += step) {
                CONVOPS_UNROLL
                for (int64_t line = 0; line < kPointReals; line += kCacheLineBytes / kLaneBytes) {
                    __builtin_prefetch(point + kPrefetchedPoints * step + line);
                }
                if constexpr (!kJoins) {
                    store_complex({values[i].re * scale, values[i].im * scale}, point);
                } else if constexpr (!kSplits) {
                    values[i] = load_complex(point);
                } else {
                    values[i] = times_conjugate(values[i], load_complex(point));
                }
            }
            if constexpr (kJoins) {
                join_nodes(values, twiddle);
                store_transposed<&Complex::re>(values, at);
                store_transposed<&Complex::im>(values, at + im_offset);
            }
            at += kLanes * kLanes;
            factors += kLanes / 2 * kPointReals;
        }
    }
};

constexpr FftKernels fft_kernels(const Kernel<SpectrumProductArgs>& product) {
    return {.forward = Fft<true, false>::run,
            .inverse = Fft<false, true>::run,
            .correlate = Fft<true, true>::run,
            .product = product};
}

}  // namespace convops::cpu::CONVOPS_ISA
