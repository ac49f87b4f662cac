// A node that changes nothing, or a reshape that undoes those before it, would keep its neighbours
// from fusing, and might be a copy.
#include <numeric>

#include "graph/passes/passes.hpp"

namespace convops::graph {

void skip_identities(Network& network) {
    // For each value, the start of the reshapes that lead to it, and what is read in its place.
    std::vector<ValueId> starts(network.values.size());
    std::iota(starts.begin(), starts.end(), 0);
    std::vector<ValueId> stand_ins = starts;
    for (Node& node : network.nodes) {
        for (ValueId& input : node.inputs) {
            if (input != kAbsent) input = stand_ins[input];
        }
        const ValueId x = node.inputs[0];
        if (network.storage(x) != network.storage(node.output)) continue;
        if (node.operation->changes_nothing({network, node})) stand_ins[node.output] = x;
        if (!node.operation->traits().keeps_order) continue;
        starts[node.output] = starts[x];
        if (network.shape(starts[x]) == network.shape(node.output)) {
            stand_ins[node.output] = starts[x];
        }
    }
}

}  // namespace convops::graph
