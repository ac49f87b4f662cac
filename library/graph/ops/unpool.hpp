// The indices of max pooling, which unpooling reads.
#pragma once

#include "graph/ops/window_layer.hpp"

namespace convops::graph {

// Adds the node that gives the second output of a max pooling.
ValueId add_indices(NodeReader& node, const WindowLayer& max_pool);

}  // namespace convops::graph
