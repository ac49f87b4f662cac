#include "partition.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "subgraph.hpp"

namespace convops::onnx {
namespace {

using Nodes = std::vector<const Node*>;

// The results of `nodes` that are read elsewhere.
std::vector<std::string> outputs_of(const Nodes& nodes) {
    const std::set<const Node*> members(nodes.begin(), nodes.end());
    const auto is_member = [&](const Node* node) { return members.contains(node); };
    std::vector<std::string> names;
    for (const Node* node : nodes) {
        for (const Tensor* output : node->outputs) {
            if (!output) continue;
            const bool stays_inside = std::ranges::all_of(output->readers, is_member);
            if (output->is_graph_output || !stays_inside) names.push_back(output->name);
        }
    }
    return names;
}

// Why convops cannot run these nodes as one graph, if it cannot.
std::optional<std::string> refusal(const Model& model, const Nodes& nodes) {
    try {
        Subgraph(model, nodes, outputs_of(nodes)).check();
        return {};
    } catch (const Refusal& reason) {
        return reason.what();
    }
}

bool is_convolution(const Node* node) { return node->op == "Conv" || node->op == "ConvTranspose"; }

bool reads_dequantized(const Node& node) {
    return std::ranges::any_of(
        node.producers, [](const Node* other) { return other->op.ends_with("DequantizeLinear"); });
}

std::optional<std::string> reason_to_leave(const Model& model, const Node& node, bool claim_all) {
    if (node.is_assigned) return "it has a provider already";
    if (!claim_all && reads_dequantized(node)) return "ONNX Runtime may run it on integers";
    return refusal(model, {&node});
}

// Sets of indices that can be joined, each known by one of its members.
class DisjointSets {
public:
    explicit DisjointSets(size_t count) : parents_(count) {
        std::iota(parents_.begin(), parents_.end(), 0);
    }

    size_t find(size_t index) {
        while (parents_[index] != index) {
            parents_[index] = parents_[parents_[index]];
            index = parents_[index];
        }
        return index;
    }

    void join(size_t a, size_t b) { parents_[find(a)] = find(b); }

private:
    std::vector<size_t> parents_;
};

// A node's wave is the most times that a path to it steps from a runnable node to a foreign one.
// A path that leaves the runnable nodes of a wave can never come back to them, so their connected
// parts are convex.
std::vector<Nodes> convex_groups(const Model& model, const std::vector<bool>& is_runnable) {
    const size_t count = model.nodes.size();
    const auto index_of = [&](const Node* node) -> size_t { return node - model.nodes.data(); };
    std::vector<size_t> waves(count, 0);
    DisjointSets connected(count);
    for (size_t i = 0; i < count; ++i) {
        for (const Node* producer : model.nodes[i].producers) {
            const size_t from = index_of(producer);
            const bool leaves = is_runnable[from] && !is_runnable[i];
            waves[i] = std::max(waves[i], waves[from] + (leaves ? 1 : 0));
        }
        for (const Node* producer : model.nodes[i].producers) {
            const size_t from = index_of(producer);
            if (is_runnable[i] && is_runnable[from] && waves[from] == waves[i]) {
                connected.join(i, from);
            }
        }
    }

    std::vector<Nodes> groups(count);
    for (size_t i = 0; i < count; ++i) {
        if (is_runnable[i]) groups[connected.find(i)].push_back(&model.nodes[i]);
    }
    std::erase_if(groups, [](const Nodes& group) { return group.empty(); });
    return groups;
}

}  // namespace

Partition partition(const Model& model, bool claim_all) {
    Partition result;
    std::vector<bool> is_runnable;
    for (const Node& node : model.nodes) {
        const std::optional<std::string> reason = reason_to_leave(model, node, claim_all);
        is_runnable.push_back(!reason);
        if (reason && !node.is_assigned) result.left.push_back({&node, *reason});
    }

    for (Nodes& group : convex_groups(model, is_runnable)) {
        // Without a convolution there is little to win, and ONNX Runtime's own fusions to lose.
        const bool gains = claim_all || std::ranges::any_of(group, is_convolution);
        const std::optional<std::string> reason =
            gains ? refusal(model, group) : "its group would have no convolution";
        if (reason) {
            for (const Node* node : group) result.left.push_back({node, *reason});
        } else {
            result.groups.push_back(std::move(group));
        }
    }
    std::ranges::sort(result.left, {}, &LeftNode::node);
    return result;
}

}  // namespace convops::onnx
