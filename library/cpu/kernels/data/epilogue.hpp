// The epilogue, in place on a finished block. Each activation is written so that NaN passes.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

CONVOPS_INLINE Vec clamp(Vec x, float low, float high) {
    const Vec raised = splat(low) > x ? splat(low) : x;
    return splat(high) < raised ? splat(high) : raised;
}

// e^x = 2^n * e^r with |r| <= ln(2) / 2, where seven terms of the series reach f32 precision.
CONVOPS_INLINE Vec exp(Vec x) {
    constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
    constexpr float kLeast = -87;
    constexpr float kMost = 88;
    const Vec bounded = clamp(x, kLeast, kMost);
    const Vec shifted = fma(bounded, splat(1.44269504F), splat(kRounder));
    const Vec n = shifted - kRounder;
    const Vec r = fma(n, splat(2.12194440e-4F), fma(n, splat(-0.693359375F), bounded));
    Vec series = splat(1.0F / 5040);
    CONVOPS_UNROLL
    for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
        series = fma(series, r, splat(term));
    }
    const Vec power = as<Vec>((as<Bits>(shifted) + 127) << 23);
    return x > kMost ? splat(__builtin_inff()) : (x < kLeast ? Vec{} : series * power);
}

// The normal distribution function, by formula 7.1.26 of Abramowitz and Stegun (error 7.5e-8).
CONVOPS_INLINE Vec normal_cdf(Vec x) {
    const Vec distance = as<Vec>(as<Bits>(x) & 0x7fffffff);
    const Vec t = 1.0F / fma(distance, splat(0.3275911F * 0.70710678F), splat(1));
    Vec series = splat(1.061405429F);
    CONVOPS_UNROLL
    for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
        series = fma(series, t, splat(term));
    }
    const Vec tail = 0.5F * series * t * exp(-0.5F * x * x);
    return x < 0.0F ? tail : 1.0F - tail;
}

template <class Activate>
void finish_block(const EpilogueArgs& given, Activate activate) {
    const EpilogueArgs args = given;  // a copy, which the stores cannot alias
    const Vec alpha = splat(args.epilogue->alpha);
    const Vec beta = splat(args.epilogue->beta);
    for (int64_t r = 0; r < args.block.rows; ++r) {
        float* row = args.block.data + r * args.block.pitch;
        const auto finish = [&](int64_t c, int64_t count) __attribute__((always_inline)) {
            const auto read = [&](const float* from) {
                return count == kLanes ? load(from + c) : load_n(from + c, count);
            };
            Vec x = read(row) * alpha;
            if (args.bias) x += read(args.bias + r * args.bias_pitch);
            if (args.addend) x = fma(read(args.addend + r * args.addend_pitch), beta, x);
            store_or_add(activate(x), row + c, count, false);
        };
        int64_t c = 0;
        for (; c + kLanes <= args.block.columns; c += kLanes) finish(c, kLanes);
        if (c < args.block.columns) finish(c, args.block.columns - c);
    }
}

inline void apply_epilogue(const EpilogueArgs& args) {
    const Epilogue e = *args.epilogue;
    switch (e.activation) {
        case Activation::kNone:
            return finish_block(args, [](Vec x) { return x; });
        case Activation::kRelu:
            return finish_block(args, [](Vec x) { return Vec{} > x ? Vec{} : x; });
        case Activation::kClamp:
            return finish_block(args, [e](Vec x) { return clamp(x, e.clamp_min, e.clamp_max); });
        case Activation::kLeakyRelu:
            return finish_block(args, [e](Vec x) { return x < 0.0F ? x * e.slope : x; });
        case Activation::kGelu:
            return finish_block(args, [](Vec x) { return x * normal_cdf(x); });
        case Activation::kGeluTanh:
            return finish_block(args, [](Vec x) {
                return x / (1.0F + exp(x * (-1.59576912F - 0.07135481F * x * x)));
            });
        case Activation::kSilu:
            return finish_block(args, [](Vec x) { return x / (1.0F + exp(-x)); });
        case Activation::kHardswish:
            return finish_block(args,
                                [](Vec x) { return x * (clamp(x + 3.0F, 0, 6) * (1.0F / 6)); });
        case Activation::kSigmoid:
            return finish_block(args, [](Vec x) { return 1.0F / (1.0F + exp(-x)); });
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
