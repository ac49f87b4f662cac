// What the reader makes of single nodes, before the mapping sees them.
#pragma once

#include "onnx/file/constants.hpp"

namespace convops::onnx {

// The only one that the mapping reads is ConstantOfShape's, which is one number.
void set_tensor_attribute(Node& node, const std::string& name, const TensorProto& proto,
                          Constants& constants);

// Makes a constant of shape arithmetic that depends on no open size, and says whether it did.
bool settle_sizes(const Node& node, Constants& constants);

// The branch that an If takes on every run, or null.
const GraphProto* decided_branch(const Node& node, const AttributeProtos& attributes);

// Whether its first output is its first input.
bool passes_input_on(const Node& node);

// With the Cast that it stands for. Any other node stays.
void replace_cast_like(Node& node);

}  // namespace convops::onnx
