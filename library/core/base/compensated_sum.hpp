// Long sums of floats that do not drift, for hosts and devices alike.
#pragma once

#include <limits>
#include <type_traits>

#include "core/base/integers.hpp"

namespace convops::core {

// A plain f32 sum of up to this many terms of one sign is within 4e-6 of the true one.
inline constexpr int64_t kMostPlainTerms = 128;

// Kahan's summation: `excess` is what rounding has added to `sum` so far, and comes off the next
// term. T is a float or a double, or a vector of them.
template <class T>
[[gnu::always_inline]] constexpr void add_compensated(T& sum, T& excess, const T& term) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const T corrected = term - excess;
    const T next = sum + corrected;
    const T error = (next - sum) - corrected;
    excess = error * error < kInfinity ? error : T{};  // an infinite sum must not turn into NaN
    sum = next;
}

// A sum of any number of terms, in more precision than `Real` has.
template <class Real>
class LongSum {
public:
    constexpr void operator+=(double term) {
        if constexpr (std::is_same_v<Real, double>) {
            add_compensated(sum_, excess_, term);
        } else {
            sum_ += term;
        }
    }

    constexpr Real value() const { return static_cast<Real>(sum_); }
    constexpr Real over(double divisor) const { return static_cast<Real>(sum_ / divisor); }

private:
    double sum_ = 0;
    double excess_ = 0;
};

}  // namespace convops::core
