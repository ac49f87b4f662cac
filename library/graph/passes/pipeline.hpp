// The passes that take a network from its JSON to what a plan lowers.
#pragma once

#include "graph/ir/network.hpp"

namespace convops::graph {

// Those that hold for inputs of any size. A graph runs them once.
void prepare_network(Network& network);

// Those that need the sizes. Each plan runs them on its copy.
void specialise_network(Network& network);

}  // namespace convops::graph
