// The functions of a row program, and their scalar forms.
#pragma once

#include <cmath>

#include "core/base/dtype.hpp"

namespace convops::core {

// Of the arguments a, b and c. NaN passes through all but the comparisons and kSelect's condition.
enum class Function : int8_t {
    kAbs,
    kExp,
    kLog,
    kSin,
    kCos,
    kSqrt,
    kErf,
    kRound,  // to the nearest whole number, ties to even
    kFloor,
    kTruncate,
    kRoundToF16,
    kRoundToBf16,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kPower,  // as C's pow
    kMinimum,
    kMaximum,
    kPrelu,  // a < 0 ? a * b : a
    kEqual,  // a comparison gives 1 or 0
    kNotEqual,
    kLess,
    kLessEqual,
    kSelect,  // a != 0 ? b : c
};

inline constexpr int kMaxArguments = 3;

constexpr int arity(Function function) {
    if (function == Function::kSelect) return 3;
    return function >= Function::kAdd ? 2 : 1;
}

// Real is float, or double for a reference.
template <class Real>
constexpr Real apply(Function function, Real a, Real b = 0, Real c = 0) {
    switch (function) {
        case Function::kAbs:
            return std::fabs(a);
        case Function::kExp:
            return std::exp(a);
        case Function::kLog:
            return std::log(a);
        case Function::kSin:
            return std::sin(a);
        case Function::kCos:
            return std::cos(a);
        case Function::kSqrt:
            return std::sqrt(a);
        case Function::kErf:
            return std::erf(a);
        case Function::kRound:
            return std::rint(a);
        case Function::kFloor:
            return std::floor(a);
        case Function::kTruncate:
            return std::trunc(a);
        case Function::kRoundToF16:
            return to_float(from_float<Half>(static_cast<float>(a)));
        case Function::kRoundToBf16:
            return to_float(from_float<BFloat16>(static_cast<float>(a)));
        case Function::kAdd:
            return a + b;
        case Function::kSubtract:
            return a - b;
        case Function::kMultiply:
            return a * b;
        case Function::kDivide:
            return a / b;
        case Function::kPower:
            return std::pow(a, b);
        case Function::kMinimum:
            return b < a || std::isnan(b) ? b : a;
        case Function::kMaximum:
            return b > a || std::isnan(b) ? b : a;
        case Function::kPrelu:
            return a < 0 ? a * b : a;
        case Function::kEqual:
            return a == b ? 1 : 0;
        case Function::kNotEqual:
            return a != b ? 1 : 0;
        case Function::kLess:
            return a < b ? 1 : 0;
        case Function::kLessEqual:
            return a <= b ? 1 : 0;
        case Function::kSelect:
            return a != 0 ? b : c;
    }
    return a;
}

// NaN passes through each.
enum class Reduction : int8_t {
    kSum,
    kMean,
    kVariance,  // the mean square of the distance from the mean, so a large mean costs no accuracy
    kMax,
    kMin,
};

}  // namespace convops::core
