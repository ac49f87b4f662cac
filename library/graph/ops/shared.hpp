// The operations that other operators, and passes, are built from.
#pragma once

#include "graph/ir/operation.hpp"

namespace convops::graph {

// The axes are in ascending order: those of x, and those of the result.
OperationPtr squeeze_of(const Shape& axes);
OperationPtr unsqueeze_of(const Shape& axes);

// To a shape whose sizes are known.
OperationPtr reshape_of(const Shape& shape);

OperationPtr transpose_of(const Shape& axes);

// As in Python.
OperationPtr slice_of(int64_t axis, int64_t start, int64_t end);

OperationPtr concat_of(int64_t axis);
OperationPtr pad_of(const Border& border);

// The same numbers, as nearly as the result's storage holds them.
OperationPtr conversion();

// The same codes, with the result's quantization.
OperationPtr reinterpretation();

// From one 8-bit tensor to another. The inputs are x and a table, as in a LookupProblem.
OperationPtr lookup();

}  // namespace convops::graph
