// Problems as JSON objects; docs/problems.md lists the keys.
#pragma once

#include "core/problem/json_fields.hpp"

namespace convops::core {

// Reads the keys that do not depend on the operands: the window, the groups and the activation.
// `desc` has its rank.
void read_operation(const Fields& fields, ProblemDesc& desc);

// Reads `slope`, `min` and `max`, for a problem of this dtype.
void read_activation_values(const Fields& fields, DType dtype, EpilogueF64& epilogue);

ResolvedProblem resolve_json(const Json& object);

// With every key that applies to the operation, and the computed `output`.
Json to_json(const ResolvedProblem& resolved);

}  // namespace convops::core
