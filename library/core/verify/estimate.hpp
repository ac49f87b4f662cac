// Running error analysis: an exact value, and how far from it an f32 evaluation may be.
#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "core/problem/epilogue.hpp"
#include "core/steps/functions.hpp"

namespace convops::core {

inline constexpr double kRoundoff = 0x1p-24;  // of f32, relative
inline constexpr double kGreatestF32 = std::numeric_limits<float>::max();
inline constexpr double kLeastNormalF32 = std::numeric_limits<float>::min();
inline constexpr double kLeastSubnormalF32 = std::numeric_limits<float>::denorm_min();

// NaN and the infinities have the error 0. An infinite error means that rounding hides the answer.
struct Estimate {
    double value = 0;
    double error = 0;
    bool is_given = false;  // so the sign of a zero is sure

    bool is_conclusive() const { return error < INFINITY; }
};

inline constexpr Estimate kInconclusive{.value = 0, .error = INFINITY};

// Allows for f32's overflow and underflow.
Estimate within_f32(double value, double error);

// Rounding never reverses an order, so the ends of the estimate give those of the result.
template <class Round>
Estimate between_rounded_ends(const Estimate& x, Round round) {
    const double low = round(x.value - x.error);
    const double high = round(x.value + x.error);
    if (x.error == 0 || low == high) return {low};
    return std::isfinite(high - low) ? Estimate{(low + high) / 2, (high - low) / 2} : kInconclusive;
}

// As many arguments as the function takes.
Estimate estimate(Function function, std::span<const Estimate> arguments);
Estimate estimate(const Epilogue& activation, Estimate x);
Estimate estimate(Reduction reduction, std::span<const Estimate> row);

}  // namespace convops::core
