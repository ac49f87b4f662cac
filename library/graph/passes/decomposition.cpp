#include "graph/passes/decomposition.hpp"

#include "graph/passes/passes.hpp"

namespace convops::graph {
namespace {

constexpr size_t kNoWriter = SIZE_MAX;

class SizedBuilder final : public NodeBuilder {
public:
    // `writers` has, for each value, the position in `nodes` of the one that writes it.
    SizedBuilder(Network& network, const Node& whole, std::vector<Node>& nodes,
                 std::span<const size_t> writers)
        : NodeBuilder(network, whole, nodes), earlier_(nodes), writers_(writers) {}

    bool knows_sizes() const override { return true; }

    const Node* producer(ValueId value) const override {
        return writers_[value] == kNoWriter ? nullptr : &earlier_[writers_[value]];
    }

private:
    const std::vector<Node>& earlier_;
    std::span<const size_t> writers_;
};

}  // namespace

void decompose_for_any_sizes(Network& network) {
    std::vector<Node> nodes;
    for (Node& node : network.nodes) {
        NodeBuilder builder(network, node, nodes);
        append_decomposed(builder, node, nodes);
    }
    network.nodes = std::move(nodes);
}

void decompose_for_these_sizes(Network& network) {
    std::vector<Node> nodes;
    nodes.reserve(network.nodes.size());
    std::vector<size_t> writers(network.values.size(), kNoWriter);
    for (Node& node : network.nodes) {
        SizedBuilder builder(network, node, nodes, writers);
        append_decomposed(builder, node, nodes);
        writers[nodes.back().output] = nodes.size() - 1;
    }
    network.nodes = std::move(nodes);
}

}  // namespace convops::graph
