// What folding and fusion both do to a layer.
#pragma once

#include "graph/ir/editor.hpp"

namespace convops::graph {

// The constant's value for each channel of a layer's result, if they are finite and it varies along
// no other axis.
std::optional<Constant> per_channel(const Network& network, ValueId value, const Node& layer);

// Multiplies each channel of a layer's sums by its factor, unless the weights' type could then not
// hold them. The weights, or their scales, must be constant.
bool scale_weights(Editor& editor, Node& layer, const Constant& factors);

// Moves an activation node into the layer before it, if it is one and there is one.
bool fuse_activation(Editor& editor, Node& node);

}  // namespace convops::graph
