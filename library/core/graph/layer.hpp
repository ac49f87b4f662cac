// How the tensors of a convolution, pooling, linear or mean node become a problem's operands.
#pragma once

#include "core/graph/network.hpp"

namespace convops::core {

// The layer's problem for an input and weights of these shapes, as the node has them. Its operands
// are dense. Other sizes stand in for those that are unknown, and for a convolution's empty ones.
ProblemDesc layer_problem(const Layer& layer, const Shape& x, const Shape& weights);

// Whether its circular padding is wider than its input, which a graph allows and a problem does
// not.
bool wraps_more_than_once(const ProblemDesc& desc);

Shape infer_layer_shape(const Network& network, const Node& node, const Layer& layer);

// The input, or the result or addend, with the problem's axes: (N, C, spatial).
TensorView as_problem_input(const Layer& layer, const TensorView& x);
TensorView as_problem_result(const Layer& layer, const TensorView& result, size_t x_rank);

}  // namespace convops::core
