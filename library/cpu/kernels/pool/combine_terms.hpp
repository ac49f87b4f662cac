// Sums and maxima of shifted copies of a flat array: one pass of a separable pooling.
#pragma once

#include "cpu/kernels/args/flat.hpp"
#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <int kMostVectors>
struct CombineTerms {
    using Args = CombineTermsArgs;
    static constexpr KernelShape kShape{1, int64_t{kMostVectors} * kLanes};

    template <int kVectors>
    CONVOPS_INLINE static void add(const Args& args, const float* source, float* target) {
        Vec sums[kVectors] = {};
        for (const int64_t offset : args.offsets) {
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) sums[v] += load(source + offset + v * kLanes);
        }
        const Vec factor = splat(args.factor);
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) store(sums[v] * factor, target + v * kLanes);
    }

    // Two terms at a time, since one comparison finds a NaN in either. A NaN then stays.
    template <int kVectors>
    CONVOPS_INLINE static void take_greatest(const Args& args, const float* source, float* target) {
        const size_t last = args.offsets.size() - 1;
        Vec greatest[kVectors];
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
            greatest[v] = load(source + args.offsets[0] + v * kLanes);
        }
        for (size_t t = 1; t <= last; t += 2) {
            const float* first = source + args.offsets[t];
            const float* second = source + args.offsets[t < last ? t + 1 : t];
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                const Vec a = load(first + v * kLanes);
                const Vec b = load(second + v * kLanes);
                const Vec pair = b > a ? b : a;
                greatest[v] = unless_either_is_nan(pair > greatest[v] ? pair : greatest[v], a, b);
            }
        }
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) store(greatest[v], target + v * kLanes);
    }

    template <int kVectors>
    CONVOPS_INLINE static void tiles(const Args& args, const float* source, float* target,
                                     int64_t& i) {
        for (; i + int64_t{kVectors - 1} * kLanes < args.count; i += int64_t{kVectors} * kLanes) {
            if (args.reduction == Reduction::kSum) {
                add<kVectors>(args, source + i, target + i);
            } else {
                take_greatest<kVectors>(args, source + i, target + i);
            }
        }
        if constexpr (kVectors > 1) tiles<kVectors / 2>(args, source, target, i);
    }

    static void run(const Args& given) {
        const Args args = given;  // a copy, which the stores cannot alias
        for (int64_t line = 0; line < args.lines; ++line) {
            int64_t i = 0;
            tiles<kMostVectors>(args, args.source + line * args.source_step,
                                args.target + line * args.target_step, i);
        }
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
