// C's pow, for hosts and devices alike. It calls no library, since HIP builds link none.
#pragma once

#include <bit>
#include <limits>

#include "core/base/integers.hpp"

namespace convops::core {

// For values of a magnitude below 2^51.
constexpr double nearest_whole(double value) {
    constexpr double kRounder = 0x1.8p52;
    return (value + kRounder) - kRounder;
}

// 2^(exponent * log2(base)) for a finite base above zero, within about 2 + |exponent| roundings.
constexpr double positive_power(double base, double exponent) {
    constexpr double kLn2 = 0.6931471805599453;
    constexpr double kBeyondRange = 1100;  // a power of two that is zero or infinity
    constexpr int kFractionBits = 52;
    constexpr int kExponentBits = 11;
    constexpr int64_t kExponentBias = 1023;
    // The base is mantissa * 2^octave, with the mantissa between sqrt(1/2) and sqrt(2).
    const bool is_subnormal = base < std::numeric_limits<double>::min();
    const auto bits = std::bit_cast<int64_t>(is_subnormal ? base * 0x1p52 : base);
    const int64_t shift = (bits - std::bit_cast<int64_t>(0.7071067811865476)) >> kFractionBits;
    const auto mantissa = std::bit_cast<double>(bits - shift * (int64_t{1} << kFractionBits));
    const auto octave = static_cast<double>(shift - (is_subnormal ? kFractionBits : 0));

    const double s = (mantissa - 1) / (mantissa + 1);  // log(mantissa) = 2 atanh(s)
    double series = 0;
    for (int n = 21; n > 0; n -= 2) series = series * s * s + 1.0 / n;
    const double of_mantissa = exponent * (series * s * (2 / kLn2));
    const double rough = exponent * (series * s * (2 / kLn2) + octave);
    if (rough > kBeyondRange) return std::numeric_limits<double>::infinity();
    if (rough < -kBeyondRange) return 0;

    // The leading part of the exponent is so short that its product with the octave is exact.
    const auto leading =
        std::bit_cast<double>(std::bit_cast<uint64_t>(exponent) >> kExponentBits << kExponentBits);
    const double whole = nearest_whole(rough);
    const double rest = (leading * octave - whole) + of_mantissa + (exponent - leading) * octave;
    series = 1;
    for (int n = 13; n > 0; --n) series = 1 + series * rest * (kLn2 / n);
    const auto two_to = [](int64_t n) {
        return std::bit_cast<double>((n + kExponentBias) << kFractionBits);
    };
    const auto half = static_cast<int64_t>(whole) / 2;  // 2^whole itself may be no double
    return series * two_to(half) * two_to(static_cast<int64_t>(whole) - half);
}

// Squares, square roots and the exponents 0 and 1 are rounded correctly.
constexpr double power(double base, double exponent) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    if (base == 1 || exponent == 0) return 1;
    if (exponent == 1) return base;
    if (exponent == 2) return base * base;
    if (exponent == 0.5 && base > 0) return __builtin_sqrt(base);
    const bool is_negative = std::bit_cast<int64_t>(base) < 0;
    const double size = is_negative ? -base : base;
    const double reach = exponent < 0 ? -exponent : exponent;
    if (!(size + reach >= 0)) return kNan;

    const bool is_even_by_size = reach >= 0x1p53;
    const int64_t truncated = is_even_by_size ? 0 : static_cast<int64_t>(reach);
    const bool is_whole = is_even_by_size || static_cast<double>(truncated) == reach;
    double result = 1;
    if (size == 0 || size == kInfinity) {
        result = (size == 0) == (exponent < 0) ? kInfinity : 0;
    } else if (is_negative && !is_whole) {
        return kNan;
    } else if (size != 1) {
        result = positive_power(size, exponent);
    }
    return is_negative && is_whole && truncated % 2 != 0 ? -result : result;
}

}  // namespace convops::core
