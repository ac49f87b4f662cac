// How the tensors of a convolution, pooling, linear or mean node become a problem's operands.
#pragma once

#include "core/graph/network.hpp"

namespace convops::core {

// The layer's problem for an input and weights of these shapes, as the node has them, all known.
// Its operands are dense.
ProblemDesc layer_problem(const Layer& layer, const Shape& x, const Shape& weights);

Shape infer_layer_shape(const Network& network, const Node& node, const Layer& layer);

// The input, or the result or addend, with the problem's axes: (N, C, spatial).
TensorView as_problem_input(const Layer& layer, const TensorView& x);
TensorView as_problem_result(const Layer& layer, const TensorView& result, size_t x_rank);

}  // namespace convops::core
