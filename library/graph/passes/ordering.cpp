// A tensor that is larger than all that it is made from is best made just before it is read. That
// holds less memory, and makes its steps neighbours, which can then run by bands. Attention's
// scores are such a tensor, and exporters often compute the values between them and their reader.
#include <list>

#include "graph/passes/passes.hpp"

namespace convops::graph {
namespace {

// Nodes that wait for the one reader of the last.
struct PostponedNodes {
    std::list<Node*> nodes;
    double source_elements = 0;  // of what they read from elsewhere, but for constants
};

std::vector<ValueId> smallest_first(const Network& network, std::vector<ValueId> values) {
    std::erase(values, kAbsent);
    std::ranges::sort(values, {}, [&](ValueId value) {
        return std::pair(element_count(network.shape(value)), value);
    });
    return values;
}

}  // namespace

void postpone_large_tensors(Network& network) {
    const Editor editor(network);
    std::vector<PostponedNodes> waiting(network.values.size());
    std::list<Node*> order;
    for (Node& node : network.nodes) {
        PostponedNodes chain;
        for (const ValueId input : smallest_first(network, node.inputs)) {
            PostponedNodes& earlier = waiting[input];
            if (!earlier.nodes.empty()) {
                chain.source_elements += earlier.source_elements;
                chain.nodes.splice(chain.nodes.end(), earlier.nodes);
            } else if (editor.producer(input) || input < std::ssize(network.inputs)) {
                chain.source_elements += static_cast<double>(element_count(network.shape(input)));
            }
        }
        chain.nodes.push_back(&node);
        const auto elements = static_cast<double>(element_count(network.shape(node.output)));
        if (editor.readers(node.output) == 1 && elements > chain.source_elements &&
            std::ranges::count(network.outputs, node.output, &Port::value) == 0) {
            waiting[node.output] = std::move(chain);
        } else {
            order.splice(order.end(), chain.nodes);
        }
    }
    std::vector<Node> nodes;
    nodes.reserve(order.size());
    for (Node* node : order) nodes.push_back(std::move(*node));
    network.nodes = std::move(nodes);
}

}  // namespace convops::graph
