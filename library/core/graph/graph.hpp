// A network made ready for planning.
#pragma once

#include "core/graph/network.hpp"

namespace convops::core {

// Folds and fuses all that does not depend on the sizes of the inputs, unless the network is to
// stay unfused, and hands each layer its constant weights.
void prepare_network(Network& network);

}  // namespace convops::core
