// Tuning a graph's layers where they run.
#pragma once

#include "core/graph/graph_plan.hpp"
#include "core/tuning/network_tuner.hpp"

namespace convops::core {

// On random inputs of the shapes that `options` give. Nothing is stored.
NetworkTuning tune_graph(const Context& context, const Network& network,
                         const GraphOptions& options, const TuneOptions& tune_options);

}  // namespace convops::core
