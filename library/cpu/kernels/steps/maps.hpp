// The elementwise tile ops.
#pragma once

#include "cpu/kernels/simd/codec.hpp"
#include "cpu/kernels/steps/args.hpp"
#include "cpu/kernels/steps/math.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Stores apply(the arguments' vectors). Each argument has a pointer and a step of its own, so one
// loop serves every way of broadcasting them. But with kScalars, that many after the first have one
// float for each row, and all the others have a step of 1.
template <int kArity, int kScalars = 0, class Apply>
CONVOPS_INLINE void map_tile(const TileOp& op, const Frame& frame, Apply apply) {
    const auto [rows, columns] = frame.extents[op.loop];
    const int64_t rest = columns & (kLanes - 1);
    const int64_t whole = columns - rest;
    const auto is_scalar = [](int i) { return i >= 1 && i <= kScalars; };
    const float* from[kArity];
    int64_t steps[kArity];
    int64_t skips[kArity];
    CONVOPS_UNROLL
    for (int i = 0; i < kArity; ++i) {
        const Place& place = op.arguments[i];
        from[i] = frame.at(place);
        steps[i] = kScalars > 0 ? 0 : place.step * kLanes;
        skips[i] = kScalars > 0 ? place.pitch : place.pitch - place.step * whole;
    }
    float* to = frame.at(op.result);
    const int64_t pitch = op.result.pitch;
    for (int64_t r = rows; r > 0; --r, to += pitch) {
        Vec values[kArity];
        CONVOPS_UNROLL
        for (int i = 1; i <= kScalars; ++i) values[i] = splat(*from[i]);
        for (int64_t c = 0; c < whole; c += kLanes) {
            CONVOPS_UNROLL
            for (int i = 0; i < kArity; ++i) {
                if (!is_scalar(i)) values[i] = load(from[i] + (kScalars > 0 ? c : 0));
                from[i] += steps[i];
            }
            store(apply(values), to + c);
        }
        if (rest > 0) [[unlikely]] {
            CONVOPS_UNROLL
            for (int i = 0; i < kArity; ++i) {
                if (!is_scalar(i)) values[i] = load_n(from[i] + (kScalars > 0 ? whole : 0), rest);
            }
            store_n(apply(values), to + whole, rest);
        }
        CONVOPS_UNROLL
        for (int i = 0; i < kArity; ++i) from[i] += skips[i];
    }
}

template <Function kFunction>
CONVOPS_INLINE Vec apply_to_vectors(const Vec* x) {
    using enum Function;
    const auto truth = [](Ints holds) { return holds ? splat(1) : Vec{}; };
    const auto round_to = []<DType kDtype>(Codec<kDtype> codec, Vec value) {
        return codec.decode(codec.encode(value));
    };
    if constexpr (kFunction == kAbs) return math::abs(x[0]);
    if constexpr (kFunction == kExp) return math::exp(x[0]);
    if constexpr (kFunction == kLog) return math::log(x[0]);
    if constexpr (kFunction == kSin || kFunction == kCos) return math::sine<kFunction>(x[0]);
    if constexpr (kFunction == kSqrt) return math::sqrt(x[0]);
    if constexpr (kFunction == kErf) return math::erf(x[0]);
    if constexpr (kFunction == kRound) return math::round(x[0]);
    if constexpr (kFunction == kFloor) return math::floor(x[0]);
    if constexpr (kFunction == kTruncate) return math::truncate(x[0]);
    if constexpr (kFunction == kRoundToF16) return round_to(Codec<DType::kF16>{}, x[0]);
    if constexpr (kFunction == kRoundToBf16) return round_to(Codec<DType::kBF16>{}, x[0]);
    if constexpr (kFunction == kDivide) return x[0] / x[1];
    if constexpr (kFunction == kPower) return math::pow(x[0], x[1]);
    if constexpr (kFunction == kMinimum) return math::min_with_nan(x[0], x[1]);
    if constexpr (kFunction == kMaximum) return max_with_nan(x[0], x[1]);
    if constexpr (kFunction == kPrelu) return x[0] < 0.0F ? x[0] * x[1] : x[0];
    if constexpr (kFunction == kEqual) return truth(x[0] == x[1]);
    if constexpr (kFunction == kNotEqual) return truth(x[0] != x[1]);
    if constexpr (kFunction == kLess) return truth(x[0] < x[1]);
    if constexpr (kFunction == kLessEqual) return truth(x[0] <= x[1]);
    if constexpr (kFunction == kSelect) return x[0] != 0.0F ? x[1] : x[2];
}

template <Function kFunction>
void map_function(const TileOp& op, const Frame& frame) {
    map_tile<arity(kFunction)>(
        op, frame, [](const Vec* x) CONVOPS_ALWAYS { return apply_to_vectors<kFunction>(x); });
}

// A function that apply_to_vectors lacks fails to compile, for want of a return value.
template <Function kFunction = Function::kSelect>
TileKernel find_map(Function function) {
    using enum Function;
    if constexpr (kFunction != kAdd && kFunction != kSubtract && kFunction != kMultiply) {
        if (function == kFunction) return map_function<kFunction>;
    }
    if constexpr (kFunction == Function{}) {
        return nullptr;
    } else {
        return find_map<static_cast<Function>(static_cast<int>(kFunction) - 1)>(function);
    }
}

inline void activate_tile(const TileOp& op, const Frame& frame) {
    if (op.activation.activation == Activation::kTanh) {
        return map_tile<1>(op, frame, [](const Vec* x) CONVOPS_ALWAYS { return math::tanh(x[0]); });
    }
    with_activation(op.activation, [&](auto activate) {
        map_tile<1>(op, frame, [&](const Vec* x) CONVOPS_ALWAYS { return activate(x[0]); });
    });
}

template <int kCenters, int kFactors, int kAdds, int kScalars>
void map_chain(const TileOp& op, const Frame& frame) {
    const Vec low = splat(op.low);
    const Vec high = splat(op.high);
    const auto compute = [](const Vec* x) CONVOPS_ALWAYS {
        Vec value = x[0];
        if constexpr (kCenters > 0) value -= x[1];
        if constexpr (kFactors > 0) value *= x[kCenters + 1];
        if constexpr (kFactors > 1) value *= x[kCenters + 2];
        if constexpr (kAdds > 0) value += x[kCenters + kFactors + 1];
        return value;
    };
    constexpr int kArity = 1 + kCenters + kFactors + kAdds;
    // The other loops wait for their loads, so a clamp costs them nothing.
    if constexpr (kScalars > 0) {
        if (op.low == -INFINITY && op.high == INFINITY)
            return map_tile<kArity, kScalars>(op, frame, compute);
    }
    map_tile<kArity, kScalars>(op, frame, [&](const Vec* x) CONVOPS_ALWAYS {
        return at_most(at_least(compute(x), low), high);
    });
}

// The scalars that are served are those of norms: the center and the first factor, or all.
template <int kIndex = 0>
TileKernel find_chain(int centers, int factors, int adds, int scalars) {
    constexpr int kCenters = kIndex % 2;
    constexpr int kAdds = kIndex / 2 % 2;
    constexpr int kFactors = kIndex / 4;
    if constexpr (kFactors > kMaxChainFactors) {
        return nullptr;
    } else {
        if (centers != kCenters || factors != kFactors || adds != kAdds) {
            return find_chain<kIndex + 1>(centers, factors, adds, scalars);
        }
        constexpr int kLeading = kCenters + (kFactors > 0 ? 1 : 0);
        constexpr int kAll = kFactors < kMaxChainFactors ? kCenters + kFactors + kAdds : 0;
        if (scalars == kLeading) return map_chain<kCenters, kFactors, kAdds, kLeading>;
        if (scalars == kAll) return map_chain<kCenters, kFactors, kAdds, kAll>;
        return scalars == 0 ? map_chain<kCenters, kFactors, kAdds, 0> : nullptr;
    }
}

template <int kScalars>
void exp_of_difference(const TileOp& op, const Frame& frame) {
    map_tile<2, kScalars>(op, frame,
                          [](const Vec* x) CONVOPS_ALWAYS { return math::exp(x[0] - x[1]); });
}

// A row's last vector runs on into the next row, which is written after it.
inline void spread(const TileOp& op, const Frame& frame) {
    const int64_t rows = frame.extents[op.loop].columns;
    const int64_t pitch = op.result.pitch;
    const int64_t columns = pitch * op.result.step;
    const float* from = frame.at(op.arguments[0]);
    float* to = frame.at(op.result);
    if (columns <= kLanes) {
        _Pragma("GCC unroll 4") for (int64_t r = 0; r < rows; ++r) {
            store(splat(from[r]), to + r * pitch);
        }
        return;
    }
    for (int64_t r = 0; r < rows; ++r) {
        for (int64_t c = 0; c < columns; c += kLanes) store(splat(from[r]), to + r * pitch + c);
    }
}

// The tile's vectors repeat after `columns` of them.
inline void repeat(const TileOp& op, const Frame& frame) {
    const auto [rows, columns] = frame.extents[kTileLoop];
    const float* from = frame.at(op.arguments[0]);
    float* to = frame.at(op.result);
    float pattern[kMaxPackedColumns + kLanes];
    for (int64_t i = 0, c = 0; i < columns + kLanes; ++i) {
        pattern[i] = from[c];
        c = c + 1 == columns ? 0 : c + 1;
    }
    const int64_t count = rows * columns;
    const int64_t period = columns * kLanes;
    const int64_t advance = kLanes % columns;
    for (int64_t first = 0, c = 0; first < period && first < count; first += kLanes) {
        const Vec value = load(pattern + c);
        for (int64_t i = first; i < count; i += period) store(value, to + i);
        c += advance - (c + advance >= columns ? columns : 0);
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
