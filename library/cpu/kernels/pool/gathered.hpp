// The arithmetic of each pooling operation, in either direction, on one vector of results.
#pragma once

#include "core/base/compensated_sum.hpp"
#include "cpu/kernels/args/pool.hpp"
#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// What one vector of results has gathered so far.
template <PoolOp kOp>
struct Gathered {
    static constexpr bool kIsMax = kOp == PoolOp::kMax || kOp == PoolOp::kMaxWithIndex;
    static constexpr bool kDivides = kOp == PoolOp::kAverage || kOp == PoolOp::kLongAverage;

    // The value of a tap that is not there.
    CONVOPS_INLINE static Vec nothing() { return kIsMax ? splat(-__builtin_inff()) : Vec{}; }

    // `index` is the tap's flat index, -1 where there is none; for kMaxGradient, the one stored.
    // A caller that starts `winner` at the first tap's index says so, which saves a comparison.
    template <bool kHasWinner = false>
    CONVOPS_INLINE void take(Vec tap, Ints index, Ints own_index, Vec weight) {
        if constexpr (kOp == PoolOp::kMax) {
            value = max_with_nan(value, tap);
        } else if constexpr (kOp == PoolOp::kMaxWithIndex) {
            Ints wins = (tap > value) | is_nan(tap);
            if constexpr (!kHasWinner) wins |= winner < 0;
            value = wins ? tap : value;
            winner = wins ? index : winner;
        } else if constexpr (kOp == PoolOp::kAverage) {
            value += tap;
        } else if constexpr (kOp == PoolOp::kLongAverage) {
            add_compensated(value, excess, tap * weight);
        } else if constexpr (kOp == PoolOp::kMaxGradient) {
            value += index == own_index ? tap : Vec{};
        } else {
            value = fma(tap, weight, value);
        }
    }

    CONVOPS_INLINE Vec result(Vec reciprocal) const {
        return kDivides ? value * reciprocal : value;
    }

    // Not a constructor: GCC runs an array's constructors in a loop, and then leaves it in memory.
    CONVOPS_INLINE static Gathered start() { return {nothing(), Vec{}, Ints{} - 1}; }

    Vec value;
    Vec excess;
    Ints winner;
};

template <class Shape>
CONVOPS_INLINE void dispatch_pool(const PoolArgs& args) {
    switch (args.op) {
        case PoolOp::kMax:
            return Shape::template row<PoolOp::kMax>(args);
        case PoolOp::kMaxWithIndex:
            return Shape::template row<PoolOp::kMaxWithIndex>(args);
        case PoolOp::kAverage:
            return Shape::template row<PoolOp::kAverage>(args);
        case PoolOp::kLongAverage:
            return Shape::template row<PoolOp::kLongAverage>(args);
        case PoolOp::kMaxGradient:
            return Shape::template row<PoolOp::kMaxGradient>(args);
        case PoolOp::kAverageGradient:
            return Shape::template row<PoolOp::kAverageGradient>(args);
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
