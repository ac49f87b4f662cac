// The kernels of a graph's nodes. This file is compiled once for each instruction set.
#include "cpu/kernels/data/epilogue.hpp"
#include "cpu/kernels/graph/args.hpp"
#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {
namespace {

using F32 = Codec<DType::kF32>;

// Calls body(column, count) for each vector of a row. The count is a constant but in the last.
template <class Body>
CONVOPS_INLINE void for_vectors(int64_t columns, Body body) {
    int64_t c = 0;
    for (; c + kLanes <= columns; c += kLanes) body(c, kLanes);
    if (c < columns) body(c, columns - c);
}

#define CONVOPS_VECTOR_BODY [&](int64_t c, int64_t count) CONVOPS_ALWAYS

// x * (the polynomial in x * x with these coefficients, the highest first)
template <size_t kCount>
CONVOPS_INLINE Vec odd_series(Vec x, const float (&terms)[kCount]) {
    Vec sum = splat(terms[0]);
    CONVOPS_UNROLL
    for (size_t i = 1; i < kCount; ++i) sum = fma(sum, x * x, splat(terms[i]));
    return x * sum;
}

// Near zero the closed forms of these two cancel, and their Taylor series take over.
CONVOPS_INLINE Vec tanh(Vec x) {
    const Vec series = odd_series(x, {62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F});
    return x * x < 0.09F ? series : 1.0F - 2.0F / (exp(x + x) + 1.0F);
}

CONVOPS_INLINE Vec erf(Vec x) {
    constexpr float kSlope = 1.12837917F;  // 2 / sqrt(pi)
    const Vec series = odd_series(x, {-1.0F / 1320, 1.0F / 216, -1.0F / 42, 0.1F, -1.0F / 3, 1.0F});
    return x * x < 0.25F ? kSlope * series : 2.0F * normal_cdf(x * 1.41421356F) - 1.0F;
}

CONVOPS_INLINE Vec sqrt(Vec x) {
    CONVOPS_UNROLL
    for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
    return x;
}

// From 2^23 on, a float is a whole number.
CONVOPS_INLINE Vec round(Vec x) {
    const Vec rounder = x < 0.0F ? splat(-0x1p23F) : splat(0x1p23F);
    return x * x < 0x1p46F ? x + rounder - rounder : x;
}

template <class Apply>
void map_block(const ArithmeticArgs& given, Apply apply) {
    const ArithmeticArgs args = given;  // a copy, which the stores cannot alias
    for (int64_t r = 0; r < args.result.rows; ++r) {
        const float* a = args.a.data + r * args.a.pitch;
        const float* b = args.b.data + r * args.b.pitch;
        float* result = args.result.data + r * args.result.pitch;
        for_vectors(
            args.result.columns, CONVOPS_VECTOR_BODY {
                const Vec first = args.a.step == 0 ? splat(*a) : F32::read(a + c, count);
                const Vec second = args.b.step == 0 ? splat(*b) : F32::read(b + c, count);
                F32::write(apply(first, second), result + c, count);
            });
    }
}

void arithmetic(const ArithmeticArgs& args) {
    const float slope = args.op->slope;
    const float offset = args.op->offset;
    switch (args.op->function) {
        case Function::kAdd:
            return map_block(args, [](Vec a, Vec b) { return a + b; });
        case Function::kSubtract:
            return map_block(args, [](Vec a, Vec b) { return a - b; });
        case Function::kMultiply:
            return map_block(args, [](Vec a, Vec b) { return a * b; });
        case Function::kDivide:
            return map_block(args, [](Vec a, Vec b) { return a / b; });
        case Function::kPrelu:
            return map_block(args, [](Vec x, Vec slopes) { return x < 0.0F ? x * slopes : x; });
        case Function::kHardsigmoid:
            return map_block(args, [=](Vec x, Vec) { return clamp(x * slope + offset, 0, 1); });
        case Function::kTanh:
            return map_block(args, [](Vec x, Vec) { return tanh(x); });
        case Function::kErf:
            return map_block(args, [](Vec x, Vec) { return erf(x); });
        case Function::kSqrt:
            return map_block(args, [](Vec x, Vec) { return sqrt(x); });
        case Function::kRound:
            return map_block(args, [](Vec x, Vec) { return round(x); });
        case Function::kActivation:
        case Function::kLookup:
            return;
    }
}

// The sum of the lanes, in every lane.
CONVOPS_INLINE Vec sum_of_lanes(Vec value) {
    CONVOPS_UNROLL
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
        value += permute(value, lane_numbers() ^ distance);
    }
    return value;
}

// The variance is of the centred values, so a large mean costs no accuracy. Several rows go
// together, because each is a chain of additions that wait for one another.
template <int kRows>
void normalise_rows(const LayerNormArgs& args, int64_t first_row) {
    const int64_t columns = args.result.columns;
    const float share = 1.0F / static_cast<float>(columns);
    const auto x = [&](int r) { return args.x.data + (first_row + r) * args.x.pitch; };
    Vec mean[kRows] = {};
    Vec factor[kRows] = {};
    for_vectors(
        columns, CONVOPS_VECTOR_BODY {
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) mean[r] += F32::read(x(r) + c, count);
        });
    CONVOPS_UNROLL
    for (Vec& sum : mean) sum = sum_of_lanes(sum) * share;
    for_vectors(
        columns, CONVOPS_VECTOR_BODY {
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) {
                Vec centred = F32::read(x(r) + c, count) - mean[r];
                if (count < kLanes) {
                    centred = lane_numbers() < static_cast<int32_t>(count) ? centred : Vec{};
                }
                factor[r] = fma(centred, centred, factor[r]);
            }
        });
    CONVOPS_UNROLL
    for (Vec& sum : factor) {
        sum = splat(1 / __builtin_sqrtf(sum_of_lanes(sum)[0] * share + args.epsilon));
    }
    for_vectors(
        columns, CONVOPS_VECTOR_BODY {
            const Vec scale = args.scale ? F32::read(args.scale + c, count) : splat(1);
            const Vec bias = args.bias ? F32::read(args.bias + c, count) : Vec{};
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) {
                const Vec normal = (F32::read(x(r) + c, count) - mean[r]) * factor[r];
                F32::write(fma(normal, scale, bias),
                           args.result.data + (first_row + r) * args.result.pitch + c, count);
            }
        });
}

void layer_norm(const LayerNormArgs& given) {
    constexpr int kRows = 4;
    const LayerNormArgs args = given;
    int64_t r = 0;
    for (; r + kRows <= args.result.rows; r += kRows) normalise_rows<kRows>(args, r);
    for (; r < args.result.rows; ++r) normalise_rows<1>(args, r);
}

void upsample(const UpsampleArgs& given) {
    const UpsampleArgs args = given;
    for (int64_t p = 0; p < args.result.rows; ++p) {
        const SourceTaps taps = args.taps[p];
        float* result = args.result.data + p * args.result.pitch;
        for_vectors(
            args.result.columns, CONVOPS_VECTOR_BODY {
                // A tap of weight zero is not read, so that an infinity does not become NaN.
                const auto blend = [&](const Rows& line) CONVOPS_ALWAYS {
                    const Vec first = F32::read(line.data + taps.first * line.pitch + c, count);
                    if (taps.weight == 0) return first;
                    const Vec second = F32::read(line.data + taps.second * line.pitch + c, count);
                    return fma(second, splat(taps.weight), first * (1 - taps.weight));
                };
                Vec value = blend(args.above);
                if (args.below_weight != 0) {
                    value = fma(blend(args.below), splat(args.below_weight),
                                value * (1 - args.below_weight));
                }
                F32::write(value, result + c, count);
            });
    }
}

}  // namespace

extern const CodeKernels kCodeKernels;
extern constinit const GraphKernels kGraphKernels = {arithmetic, layer_norm, upsample,
                                                     &kCodeKernels};

}  // namespace convops::cpu::CONVOPS_ISA
