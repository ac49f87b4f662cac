#pragma once

#include "onnx/model.hpp"

namespace convops::onnx {

// ONNX's shape inference gives up after a Reshape or an Expand to a computed shape, but a graph
// must know its inputs' ranks. This finds those that follow from the operators, such as a
// convolution's from its weights, and leaves their sizes open.
void infer_ranks(Model& model);

}  // namespace convops::onnx
