#include "partition.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "gains.hpp"
#include "graph_creation.hpp"
#include "grouping.hpp"
#include "likely_sizes.hpp"

namespace convops::onnx {
namespace {

// ONNX Runtime walks the whole graph for each group that it fuses, so loading would take a time
// that grows with the square of their number.
constexpr size_t kMaxGroups = 256;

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

// For each node, why it is left to ONNX Runtime, if it is.
class Reasons {
public:
    Reasons(const Model& model, const Settings& settings)
        : model_(model), settings_(settings), reasons_(model.nodes.size()) {
        for (const Node& node : model.nodes) reason(node) = own_reason(node);
    }

    // For each node, after leaving those that only serve a node that is left.
    std::vector<bool> runnable() {
        std::vector<bool> is_runnable(model_.nodes.size());
        for (const Node& node : model_.nodes | std::views::reverse) {
            const auto is_left = [&](const Node* reader) { return reason(*reader).has_value(); };
            const Node* leader = leader_of(node);
            const bool follows =
                leader
                    ? is_left(leader)
                    : node.is_evaluated() && std::ranges::any_of(node.outputs[0]->readers, is_left);
            if (follows && !reason(node)) reason(node) = "its reader is left";
            is_runnable[&node - model_.nodes.data()] = !reason(node);
        }
        return is_runnable;
    }

    std::optional<std::string>& reason(const Node& node) {
        return reasons_[&node - model_.nodes.data()];
    }

private:
    // ONNX Runtime fuses a node with the dequantizations before it and the quantization after it.
    std::optional<std::string> own_reason(const Node& node) {
        if (node.is_assigned) return "it has a provider already";
        if (outputs_of({&node}).empty()) return "nothing reads its result";
        if (node.is_evaluated()) return {};
        const char* advantage = settings_.claim_all ? nullptr : host_advantage(node);
        if (advantage) return advantage;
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

// The tensors whose sizes a node's parameters depend on.
std::vector<std::string> measured_tensors(const Node& node) {
    std::vector<std::string> names;
    for (const Tensor* input : node.inputs) {
        const Sizes* sizes = input ? std::get_if<Sizes>(&input->elements) : nullptr;
        if (sizes) std::ranges::move(tensor_names(*sizes), std::back_inserter(names));
    }
    return names;
}

// A graph's outputs have the widest type of its floats.
bool has_narrowed_output(const Model& model, const Nodes& group) {
    const int32_t widest = float_dtype(group);
    return std::ranges::any_of(outputs_of(group), [&](const std::string& name) {
        const Tensor& output = model.tensors.at(name);
        return output.is_floating() && output.dtype != widest;
    });
}

// The nodes that could be in some group, but not in this one.
std::vector<LeftNode> misfits(const Model& model, const Nodes& group) {
    std::set<std::string_view> within_reach;
    for (const Node* node : group) {
        for (const auto* tensors : {&node->inputs, &node->outputs}) {
            for (const Tensor* tensor : *tensors) {
                if (tensor) within_reach.insert(tensor->name);
            }
        }
    }
    const auto is_within_reach = [&](const std::string& name) {
        return within_reach.contains(name);
    };
    std::vector<LeftNode> found;
    for (const std::string& name : outputs_of(group)) {
        const Node* producer = model.tensors.at(name).producer;
        if (producer->is_evaluated()) found.push_back({producer, "its result leaves its group"});
    }
    const bool narrows = has_narrowed_output(model, group);
    for (const Node* node : group) {
        if (node->is_evaluated()) continue;
        if (!std::ranges::all_of(measured_tensors(*node), is_within_reach)) {
            found.push_back({node, "it needs the sizes of a tensor outside its group"});
        } else if (narrows && node->op == "Cast") {
            found.push_back({node, "it joins floats of two types"});
        }
    }
    return found;
}

// Leaving a node changes the groups, which may then have other misfits.
std::vector<Nodes> settled_groups(const Model& model, Reasons& reasons) {
    while (true) {
        std::vector<Nodes> groups = convex_groups(model, reasons.runnable());
        bool is_settled = true;
        for (const Nodes& group : groups) {
            for (const auto& [node, reason] : misfits(model, group)) {
                reasons.reason(*node) = reason;
                is_settled = false;
            }
        }
        if (is_settled) return groups;
    }
}

// Whether the session would fail without it.
bool is_needed(const Nodes& group, const Settings& settings) {
    return settings.claim_all ||
           std::ranges::any_of(group, [](const Node* node) { return is_missing_from_host(*node); });
}

std::optional<std::string> group_refusal(const Model& model, const Nodes& group,
                                         const GroupCycles& cycles, const Settings& settings) {
    if (settings.saves_context) return "the session saves an EPContext model";
    if (!is_needed(group, settings) && !cycles.gains()) return "its group would be no faster";
    return refusal(model, group);
}

}  // namespace

Partition partition(const Model& model, const Settings& settings) {
    Reasons reasons(model, settings);
    const bool is_decoder = grows_a_cache(model);
    std::vector<std::pair<GroupCycles, Nodes>> candidates;
    for (Nodes& group : settled_groups(model, reasons)) {
        const GroupCycles cycles = estimate_cycles(group, settings, is_decoder);
        candidates.emplace_back(cycles, std::move(group));
    }
    std::ranges::stable_sort(candidates, std::greater{},
                             [](const auto& candidate) { return candidate.first.saved(); });

    Partition result;
    for (auto& [cycles, group] : candidates) {
        std::optional<std::string> reason = group_refusal(model, group, cycles, settings);
        if (!reason && !is_needed(group, settings) && result.groups.size() >= kMaxGroups) {
            reason = "the model has too many groups, and its own gains little";
        }
        for (const Node* node : group) reasons.reason(*node) = reason;
        if (!reason) result.groups.push_back(std::move(group));
    }
    std::ranges::sort(result.groups, {}, [](const Nodes& group) { return group.back(); });
    for (const Node& node : model.nodes) {
        const std::optional<std::string>& reason = reasons.reason(node);
        if (reason && !node.is_assigned) result.left.push_back({&node, *reason});
    }
    return result;
}

}  // namespace convops::onnx
