// The reference: one element of a result at a time, straight from the definitions, with sums of
// twice the precision of f64. It shares no index arithmetic with the kernels, the generic ones
// included.
#pragma once

#include <functional>

#include "core/problem/problem.hpp"
#include "core/verify/reference_value.hpp"

namespace convops::core {

double reference_activation(const EpilogueF64& epilogue, double x);

// The element of Problem::result() at `at`, before any output scale. The buffers are on the host,
// with plain weights.
ReferenceValue reference_result(const Problem& problem, const Buffers& buffers, const Coord& at);

// The terms of that element of a forward convolution, a transposed one or a forward pooling, for a
// caller that has the operands in another form: their offsets in Problem::source() and the weights.
void for_each_reference_term(const Problem& problem, const Coord& at,
                             const std::function<void(int64_t source, int64_t weight)>& visit);

// What the average at `at` is divided by.
double reference_divisor(const Problem& problem, const Coord& at);

// The code that an 8-bit result holds for such a value.
double reference_code(const Problem& problem, const Buffers& buffers, double value);

ReferenceValue reference_bias_gradient(const Problem& problem, const Buffers& buffers,
                                       const Coord& at);

}  // namespace convops::core
