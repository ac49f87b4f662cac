#include "core/verify/estimate.hpp"

#include "core/verify/reference.hpp"

namespace convops::core {
namespace {

// An evaluator's own errors, in roundoffs of its result.
constexpr double kFunctionRoundoffs = 8;
constexpr double kActivationRoundoffs = 64;  // exp(x) - 1 cancels, just past its series
constexpr double kSumRoundoffs = 48;         // of the sum of the terms' sizes, however many
// These are absolute.
constexpr double kFlushedSize = 0x1p-124;  // an exponential may give zero for less
constexpr double kAngleError = 0x1p-36;    // in taking the multiples of pi out of an angle
constexpr double kErfError = 16 * kRoundoff;

bool may_be_zero(const Estimate& x) { return std::abs(x.value) <= x.error; }

bool rounds_to_integer(Function function) {
    using enum Function;
    return function == kRound || function == kFloor || function == kTruncate;
}

// The most that a function moves over its arguments' ranges, if it is monotonic in each.
template <class Evaluate>
double spread_at_corners(std::span<const Estimate> arguments, double value, Evaluate evaluate) {
    double spread = 0;
    for (unsigned corner = 0; corner < 1U << arguments.size(); ++corner) {
        std::array<double, kMaxArguments> at{};
        for (size_t i = 0; i < arguments.size(); ++i) {
            const auto [middle, error, is_given] = arguments[i];
            at[i] = error == 0 ? middle : middle + ((corner >> i & 1) != 0 ? error : -error);
        }
        const double moved = evaluate(at);
        if (moved == value || (std::isnan(moved) && std::isnan(value))) continue;
        if (std::isnan(moved - value)) return INFINITY;
        spread = std::max(spread, std::abs(moved - value));
    }
    return spread;
}

// What the arguments' errors do to the exact result.
double propagated_error(Function function, std::span<const Estimate> x, double value) {
    using enum Function;
    const auto is_unsure_pole = [](const Estimate& at) { return may_be_zero(at) && !at.is_given; };
    if (function == kAbs || function == kSin || function == kCos) return x[0].error;
    if (function == kDivide && is_unsure_pole(x[1])) return INFINITY;
    if (function == kPower && is_unsure_pole(x[0]) && (x[0].error > 0 || x[1].value < 0)) {
        const bool is_small =
            x[1].error == 0 && x[1].value > 0 && x[1].value == std::rint(x[1].value);
        return is_small ? 2 * std::pow(2 * x[0].error, x[1].value) : INFINITY;
    }
    if (function == kPower && x[0].value < 0 && x[1].error > 0) return INFINITY;
    if (function == kEqual || function == kNotEqual) {
        const double slack = x[0].error + x[1].error;
        return slack > 0 && std::abs(x[0].value - x[1].value) <= slack ? 1 : 0;
    }
    if (function == kSelect) return x[x[0].value != 0 ? 1 : 2].error;
    const double spread = spread_at_corners(
        x, value, [&](const auto& at) { return apply(function, at[0], at[1], at[2]); });
    // A PReLU's slope may be negative, which puts its least value at its kink.
    const bool has_kink = function == kPrelu && x[0].error > 0 && may_be_zero(x[0]);
    return has_kink ? std::max(spread, std::abs(value)) : spread;
}

double rounding_error(Function function, double size, bool is_exact) {
    using enum Function;
    switch (function) {
        case kAdd:
        case kSubtract:
        case kMultiply:
        case kDivide:
        case kSqrt:
        case kPrelu:
            return is_exact ? 0 : kRoundoff * size + kLeastSubnormalF32;
        case kExp:
        case kPower:
            return kFunctionRoundoffs * kRoundoff * size + kFlushedSize;
        case kLog:
            return kFunctionRoundoffs * kRoundoff * size;
        case kSin:
        case kCos:
            return kFunctionRoundoffs * kRoundoff * size + std::min(kAngleError, 4 * size);
        case kErf:
            return std::min(kErfError, 2 * kErfError * size + kLeastSubnormalF32);
        case kAbs:
        case kRound:
        case kFloor:
        case kTruncate:
        case kRoundToF16:
        case kRoundToBf16:
        case kMinimum:
        case kMaximum:
        case kEqual:
        case kNotEqual:
        case kLess:
        case kLessEqual:
        case kSelect:
            break;
    }
    return 0;
}

Estimate variance_of(std::span<const Estimate> row, double mean, double mean_size) {
    if (!std::isfinite(mean)) return {NAN};
    const auto count = static_cast<double>(row.size());
    double squares = 0;
    double squared_errors = 0;
    for (const Estimate& x : row) {
        squares += (x.value - mean) * (x.value - mean);
        squared_errors += x.error * x.error;
    }
    const double variance = squares / count;
    const double noise = std::sqrt(squared_errors / count);
    // A rounded mean adds only its error's square.
    const double mean_error = kSumRoundoffs * kRoundoff * mean_size;
    const double error = 2 * std::sqrt(variance) * noise + 2 * noise * noise +
                         kSumRoundoffs * kRoundoff * variance + mean_error * mean_error;
    if ((variance + error) * count > kGreatestF32) return kInconclusive;
    return {variance, error + (mean_size > 0 ? kLeastNormalF32 : 0)};
}

}  // namespace

Estimate within_f32(double value, double error) {
    if (!std::isfinite(value)) return error < INFINITY ? Estimate{value} : kInconclusive;
    if (std::abs(value) + error <= kGreatestF32) return {value, error};
    if (std::abs(value) - error >= 0x1p128) return {std::copysign(INFINITY, value)};
    return kInconclusive;
}

Estimate estimate(Function function, std::span<const Estimate> arguments) {
    std::array<double, kMaxArguments> at{};
    bool is_exact = true;
    for (size_t i = 0; i < arguments.size(); ++i) {
        const bool is_passed_over = function == Function::kSelect && i > 0;
        if (!arguments[i].is_conclusive() && !is_passed_over) return kInconclusive;
        at[i] = arguments[i].value;
        is_exact = is_exact && arguments[i].error == 0;
    }
    if (function == Function::kSelect && arguments[0].error > 0 && may_be_zero(arguments[0])) {
        return kInconclusive;
    }
    const double value = apply(function, at[0], at[1], at[2]);
    if (rounds_to_integer(function) && !is_exact && std::isfinite(value)) {
        return between_rounded_ends(arguments[0], [&](double x) { return apply(function, x); });
    }
    const double error = propagated_error(function, arguments, value);
    if (!std::isfinite(value)) return within_f32(value, error);
    is_exact = is_exact && std::abs(value) <= kGreatestF32 && static_cast<float>(value) == value;
    return within_f32(value, error + rounding_error(function, std::abs(value) + error, is_exact));
}

Estimate estimate(const Epilogue& activation, Estimate x) {
    using enum Activation;
    if (!x.is_conclusive()) return x;
    const Activation kind = activation.activation;
    const double value = reference_activation(activation, x.value);
    if (!std::isfinite(value)) return {value};
    constexpr double kSteepestGate = 1.5;  // hardswish's slope, which no smooth gate reaches
    const bool is_gate =
        kind == kGelu || kind == kGeluTanh || kind == kSilu || kind == kMish || kind == kHardswish;
    double error =
        is_gate ? kSteepestGate * x.error : spread_at_corners({&x, 1}, value, [&](const auto& at) {
            return reference_activation(activation, at[0]);
        });
    if (has_slope(kind) && activation.slope < 0) error += x.error * (1 - activation.slope);
    if (kind == kNone || kind == kRelu || kind == kClamp) return {value, error};

    // An exponential's relative error grows with its argument, until the result has settled.
    constexpr double kSettled = 100;
    const double size = std::isfinite(x.value) ? std::abs(x.value) + x.error : 0;
    const double growth = x.value < 0 ? 4 * std::min(size, kSettled) : 0;
    error += (kActivationRoundoffs + growth) * kRoundoff * (std::abs(value) + error);
    if (kind == kGelu || kind == kGeluTanh) error += kErfError * size;
    if (kind == kHardsigmoid) error += kRoundoff;
    return within_f32(value, error + kFlushedSize * std::max(size, 1.0));
}

Estimate estimate(Reduction reduction, std::span<const Estimate> row) {
    if (!std::ranges::all_of(row, &Estimate::is_conclusive)) return kInconclusive;
    if (reduction == Reduction::kMax || reduction == Reduction::kMin) {
        const Function pick =
            reduction == Reduction::kMax ? Function::kMaximum : Function::kMinimum;
        double value = row[0].value;
        double low = value - row[0].error;
        double high = value + row[0].error;
        for (const Estimate& x : row) {
            value = apply(pick, value, x.value);
            low = apply(pick, low, x.value - x.error);
            high = apply(pick, high, x.value + x.error);
        }
        return {value, std::isfinite(value) ? std::max(high - value, value - low) : 0};
    }
    double sum = 0;
    double size = 0;
    double error = 0;
    for (const Estimate& x : row) {
        sum += x.value;
        size += std::isfinite(x.value) ? std::abs(x.value) + x.error : 0;
        error += x.error;
    }
    if (size > kGreatestF32 / 2) return kInconclusive;
    const auto count = static_cast<double>(row.size());
    if (reduction == Reduction::kVariance) return variance_of(row, sum / count, size / count);
    error += std::min(count - 1, kSumRoundoffs) * kRoundoff * size;
    if (reduction == Reduction::kSum || row.size() == 1) return within_f32(sum, error);
    return within_f32(sum / count,
                      (error + kRoundoff * size) / count + (size > 0 ? kLeastSubnormalF32 : 0));
}

}  // namespace convops::core
