// The float64 reference of any step of a schedule, one element at a time.
#pragma once

#include "core/verify/step_reference.hpp"
#include "graph/verify/recorded_tensor.hpp"

namespace convops::graph {

// Visits the element at a position of the step's results, and any others that come with it.
using StepEvaluator =
    std::function<void(const Shape& position, const LoadElement& load, const VisitElement& visit)>;

// It refers to `step`.
StepEvaluator evaluator_of(const ScheduledStep& step, const Arithmetic& arithmetic);

// The tensors that the step writes, with the axes of such a position.
std::vector<TensorView> results_of(const ScheduledStep& step);

}  // namespace convops::graph
