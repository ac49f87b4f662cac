// A result of the reference, as a sum of two doubles. That has 106 bits on every platform, which
// long double does not.
#pragma once

#include <bit>
#include <cmath>

#include "core/base/integers.hpp"

namespace convops::core {

struct ReferenceValue {
    double value = 0;
    double magnitude = 0;  // the sum of the terms' absolute values, before the activation
    int64_t index = -1;    // max pooling: the winning position in the plane
    double norms = 0;      // ||window|| * ||filter||, scaled as the magnitude is
    double residual = 0;   // what rounding to `value` has left out

    // Knuth's two-sum. `rest` is what rounding has left out of the term.
    void add(double term, double rest = 0) {
        const double sum = value + term;
        const double taken = sum - value;
        magnitude += std::abs(term);
        set(sum, (value - (sum - taken)) + (term - taken) + (residual + rest));
    }

    void add_product(double a, double b) { add(a * b, product_residual(a, b)); }

    void add_quotient(double a, double b) {
        const double quotient = a / b;
        add(quotient, std::fma(-quotient, b, a) / b);
    }

    void multiply_by(double factor) {
        set(value * factor, product_residual(value, factor) + residual * factor);
        magnitude *= std::abs(factor);
        norms *= std::abs(factor);
    }

private:
    // Factors of up to 26 bits have an exact product, and fma may be slow.
    static double product_residual(double a, double b) {
        constexpr uint64_t kLowBits = (uint64_t{1} << 27) - 1;
        const uint64_t bits = std::bit_cast<uint64_t>(a) | std::bit_cast<uint64_t>(b);
        return (bits & kLowBits) == 0 ? 0 : std::fma(a, b, -(a * b));
    }

    void set(double high, double low) {
        const bool is_finite = std::isfinite(low);
        value = is_finite ? high + low : high;
        residual = is_finite ? low - (value - high) : 0;
    }
};

}  // namespace convops::core
