#include "partition.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "gains.hpp"
#include "graph_creation.hpp"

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
        check_graph(Subgraph(model, nodes, outputs_of(nodes)));
        return {};
    } catch (const Refusal& reason) {
        return reason.what();
    }
}

// The node, after those that quantize or dequantize its constants. Quantizers write two at most.
Nodes with_its_constants(const Node& node) {
    std::set<const Node*> nodes = {&node};  // in the model's order, as they are in one array
    for (const Tensor* input : node.inputs) {
        if (!input || !input->is_derived) continue;
        nodes.insert(input->producer);
        for (const Tensor* source : input->producer->inputs) {
            if (source && source->is_derived) nodes.insert(source->producer);
        }
    }
    return {nodes.begin(), nodes.end()};
}

// The node whose group this one shares, or null. A dequantization goes with its one reader, which
// can then compute on the codes whoever runs it.
const Node* leader_of(const Node& node) {
    const Tensor* output = node.outputs.empty() ? nullptr : node.outputs[0];
    if (!output || output->is_graph_output || !(node.dequantizes() || output->is_derived)) {
        return nullptr;
    }
    const auto& readers = output->readers;
    const bool has_one =
        !readers.empty() && std::ranges::count(readers, readers[0]) == std::ssize(readers);
    return has_one ? readers[0] : nullptr;
}

// For each node, why it is left to ONNX Runtime, if it is.
class Reasons {
public:
    Reasons(const Model& model, const Settings& settings)
        : model_(model), settings_(settings), reasons_(model.nodes.size()) {
        for (const Node& node : model.nodes) reason(node) = own_reason(node);
        for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
            const Node* leader = leader_of(*node);
            if (leader && reason(*leader) && !reason(*node)) reason(*node) = "its reader is left";
        }
    }

    std::optional<std::string>& reason(const Node& node) {
        return reasons_[&node - model_.nodes.data()];
    }

private:
    // ONNX Runtime fuses a node with the dequantizations before it and the quantization after it.
    std::optional<std::string> own_reason(const Node& node) {
        if (node.is_assigned) return "it has a provider already";
        if (outputs_of({&node}).empty()) return "nothing reads its result";
        if (const char* advantage = host_advantage(node, settings_)) return advantage;
        for (const Node* producer : node.producers) {
            const bool may_fuse =
                producer->dequantizes() ||
                (node.quantizes() && std::ranges::any_of(producer->producers, &Node::dequantizes));
            if (may_fuse && reason(*producer) && !producer->is_assigned) {
                return "ONNX Runtime may run it on integers";
            }
        }
        return refusal(model_, with_its_constants(node));
    }

    const Model& model_;
    const Settings& settings_;
    std::vector<std::optional<std::string>> reasons_;
};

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
    }
    for (size_t i = count; i-- > 0;) {
        const Node* leader = leader_of(model.nodes[i]);
        if (leader && is_runnable[i]) waves[i] = waves[index_of(leader)];
    }
    for (size_t i = 0; i < count; ++i) {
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

std::optional<std::string> group_refusal(const Model& model, const Nodes& group,
                                         const Settings& settings, bool model_convolves) {
    if (settings.saves_context) return "the session saves an EPContext model";
    if (!settings.claim_all && !gains(group, model_convolves)) {
        return "its group would have no convolution";
    }
    return refusal(model, group);
}

}  // namespace

Partition partition(const Model& model, const Settings& settings) {
    Partition result;
    Reasons reasons(model, settings);
    std::vector<bool> is_runnable;
    for (const Node& node : model.nodes) {
        const std::optional<std::string>& reason = reasons.reason(node);
        is_runnable.push_back(!reason);
        if (reason && !node.is_assigned) result.left.push_back({&node, *reason});
    }

    const bool model_convolves = has_convolution(model);
    for (Nodes& group : convex_groups(model, is_runnable)) {
        if (const std::optional<std::string> reason =
                group_refusal(model, group, settings, model_convolves)) {
            for (const Node* node : group) result.left.push_back({node, *reason});
        } else {
            result.groups.push_back(std::move(group));
        }
    }
    if (!settings.claim_all) limit_groups(result);
    std::ranges::sort(result.left, {}, &LeftNode::node);
    return result;
}

}  // namespace convops::onnx
