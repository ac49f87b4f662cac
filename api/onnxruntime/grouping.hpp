// Cuts the nodes that convops can run into groups, each of which ONNX Runtime can call as one.
#pragma once

#include <vector>

#include "onnx/model.hpp"

namespace convops::onnx {

using Nodes = std::vector<const Node*>;

// The node whose group this one shares, or null. A dequantization goes with its one reader, which
// can then compute on the codes whoever runs it.
const Node* leader_of(const Node& node);

// Each is connected, in topological order, and convex: no path between two members leaves it.
// `is_runnable` has an entry for each node of the model.
std::vector<Nodes> convex_groups(const Model& model, const std::vector<bool>& is_runnable);

}  // namespace convops::onnx
