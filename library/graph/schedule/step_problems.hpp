// The problem of a step, from the views of its operands.
#pragma once

#include "graph/schedule/schedule.hpp"

namespace convops::graph {

// Sets the dtypes and strides of a layer's problem.
void describe_operands(std::span<const TensorView> operands, LayerStep& layer);

// The axes of a row step's domain, outermost first, as its largest operand has them.
Shape order_of_domain(const Shape& domain, std::span<const TensorView> operands);

// Of a step that is no layer.
StepProblem problem_of(const ScheduledStep& step);

const char* kernel_name_of(const ScheduledStep& step);

}  // namespace convops::graph
