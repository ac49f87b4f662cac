// Merging neighbouring row programs. That alone makes one step of a layer norm or a softmax that is
// spelled as many nodes.
#pragma once

#include "graph/ir/editor.hpp"

namespace convops::graph {

// Takes into a row operation those that write its inputs for it alone, as far as a step can hold
// them.
void merge_producers(Editor& editor, Node& node);

}  // namespace convops::graph
