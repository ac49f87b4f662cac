// Replacing one node by the parts that its operation gives.
#pragma once

#include "graph/ir/node_builder.hpp"

namespace convops::graph {

// The parts go at the end of `nodes`, which is the list of `builder`, and the last writes the
// node's result. If it has none, the node itself goes there.
inline void append_decomposed(NodeBuilder& builder, Node& node, std::vector<Node>& nodes) {
    if (node.operation->decompose(builder) == kAbsent) {
        nodes.push_back(std::move(node));
    } else {
        nodes.back().output = node.output;
    }
}

}  // namespace convops::graph
