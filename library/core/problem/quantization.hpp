// The rules of problems in int8 and fp8: their dtypes, and their scales and zero points.
#pragma once

#include "core/problem/problem_desc.hpp"

namespace convops::core {

// The dtype of a forward operand that the desc gives none.
DType default_dtype(const ProblemDesc& desc, Role role);

// Refuses the directions, epilogues and mixes of types that no quantized instance serves.
void check_quantized(const ProblemDesc& desc, const ByRole<Tensor>& operands);

// Adds the scales and zero points that follow from the other operands: none, for wider floats.
void define_quantization(const ProblemDesc& desc, ByRole<Tensor>& operands);

}  // namespace convops::core
