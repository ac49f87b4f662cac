// What the entry points for graphs share.
#pragma once

#include <convops/convops.h>

#include "graph/run/graph_plan.hpp"

struct convops_graph {
    convops::graph::Network network;
};

namespace convops::graph {

// As it was written, before any pass. Without `reads_data`, its constants have only their shapes.
Network read_network(const convops_graph_desc& desc, bool reads_data);

GraphOptions read_graph_options(const convops_graph_plan_options* given, const Device& device);

}  // namespace convops::graph
