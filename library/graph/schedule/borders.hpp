// Padding that is made by copies.
#pragma once

#include "graph/schedule/step_builder.hpp"

namespace convops::graph {

// Writes x, and the border around it.
void copy_with_border(StepBuilder& steps, const Border& border, const TensorView& x,
                      const TensorView& result);

}  // namespace convops::graph
