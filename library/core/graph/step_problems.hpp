// The problem of a step, from the views of its operands. The result comes first.
#pragma once

#include "core/graph/schedule.hpp"

namespace convops::core {

// The other operands are in the order of LayerInput.
ProblemDesc layer_step(const Network& network, const Node& node,
                       std::span<const TensorView> operands);

// The inputs are broadcast to the result's shape.
ElementwiseProblem elementwise_step(std::span<const ElementOp> ops,
                                    std::span<const TensorView> operands);

LayerNormProblem layer_norm_step(const LayerNorm& norm, const TensorView& result,
                                 const TensorView& x);

UpsampleProblem upsample_step(const Upsample& upsample, const TensorView& result,
                              const TensorView& x);

}  // namespace convops::core
