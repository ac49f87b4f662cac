// Tuning a graph's layers where they run.
#pragma once

#include "core/tuning/network_tuner.hpp"
#include "graph/run/graph_plan.hpp"

namespace convops::graph {

// On random inputs of the shapes that `options` give. Nothing is stored.
NetworkTuning tune_graph(const Context& context, const Network& network,
                         const GraphOptions& options, const TuneOptions& tune_options);

}  // namespace convops::graph
