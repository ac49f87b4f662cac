// The problem of a step, from the views of its operands. The result comes first.
#pragma once

#include "core/graph/schedule.hpp"

namespace convops::core {

// Sets the dtypes and strides of a layer's problem. The operands are those of a LayerProblem.
void describe_operands(std::span<const TensorView> operands, ProblemDesc& desc);

// The inputs are broadcast to the result's shape.
ElementwiseProblem elementwise_step(std::span<const ElementOp> ops,
                                    std::span<const TensorView> operands);

LayerNormProblem layer_norm_step(const LayerNorm& norm, const TensorView& result,
                                 const TensorView& x);

UpsampleProblem upsample_step(const Upsample& upsample, const TensorView& result,
                              const TensorView& x);

}  // namespace convops::core
