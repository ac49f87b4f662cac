// How long a quantized sum can be before it may pass 32 bits.
#pragma once

#include <limits>

#include "core/catalog/verdict.hpp"
#include "core/problem/problem.hpp"

namespace convops::core {

// The largest magnitude of one term, with the zero points taken off.
constexpr int64_t largest_term(const Problem& problem) {
    constexpr int64_t kWidestDifference = 255;  // between a code and a zero point
    constexpr int64_t kLargestSignedCode = 128;
    if (!problem.is_conv()) return kWidestDifference;
    const bool is_centred = problem.w.dtype == DType::kS8 && !problem.weights_zero_point.present();
    return kWidestDifference * (is_centred ? kLargestSignedCode : kWidestDifference);
}

// The most terms whose sum is sure to fit s32.
constexpr int64_t most_terms(const Problem& problem) {
    return std::numeric_limits<int32_t>::max() / largest_term(problem);
}

// A bound on the terms of one sum. A transposed convolution's strides spread its taps over phases.
constexpr int64_t terms_per_sum(const Problem& problem) {
    int64_t terms = problem.is_conv() ? problem.source().channels() / problem.groups : 1;
    for (const Axis& axis : problem.axes) {
        terms *= problem.writes_x() ? axis.most_readers() : std::min(axis.kernel, axis.in);
    }
    return terms;
}

// Whether 32 bits are enough for the problem's sums, before its bias. Those of an s32 result wrap.
constexpr bool has_short_sums(const Problem& problem) {
    return !problem.is_quantized() || problem.is_max_pool() ||
           problem.result().dtype == DType::kS32 || terms_per_sum(problem) <= most_terms(problem);
}

// For instances that add codes in 32 bits.
inline Verdict check_short_sums(const Problem& problem) {
    if (has_short_sums(problem)) return accept();
    return refuse("needs sums of at most {} terms, not {}", most_terms(problem),
                  terms_per_sum(problem));
}

}  // namespace convops::core
