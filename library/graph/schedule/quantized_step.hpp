// The scales and zero points that a layer on codes runs with.
#pragma once

#include "graph/schedule/step_builder.hpp"

namespace convops::graph {

// Completes the operands of a LayerStep from their storage.
void add_quantization_operands(StepBuilder& steps, Activation activation,
                               std::span<TensorView> operands);

}  // namespace convops::graph
