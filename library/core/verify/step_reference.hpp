// The float64 reference of a graph's steps.
#pragma once

#include <functional>

#include "core/steps/launch.hpp"
#include "core/verify/estimate.hpp"

namespace convops::core {

// A real value, as it is before the operand's dtype rounds it.
struct ExpectedElement {
    int operand;
    int64_t offset;  // in elements
    Estimate real;
};

using VisitElement = std::function<void(const ExpectedElement&)>;

// The real value at an offset, in elements, of an operand.
using LoadElement = std::function<Estimate(int operand, int64_t offset)>;

// Calls `visit` for each element that one row stores. The rows are counted in row-major order.
void evaluate_row(const RowProblem& problem, int64_t row, const LoadElement& load,
                  const VisitElement& visit);

// Element `index` of the result, in row-major order.
ExpectedElement evaluate_resampled(const ResampleProblem& problem, int64_t index,
                                   const LoadElement& load);

// Calls `visit` for each element that the step stores. The buffers are on the host, and only those
// of the inputs are used.
void evaluate_step(const StepProblem& problem, const StepBuffers& buffers,
                   const VisitElement& visit);

const StepOperand& step_operand(const StepProblem& problem, int index);

// Whether some value within the estimate is stored as the element of `data` at `offset` is.
bool admits(const Estimate& real, const StepOperand& operand, const void* data, int64_t offset);

}  // namespace convops::core
