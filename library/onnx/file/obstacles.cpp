#include "onnx/file/obstacles.hpp"

#include <fmt/ranges.h>

#include "core/problem/names.hpp"
#include "onnx/file/layers.hpp"
#include "onnx/file/node_shapes.hpp"

namespace convops::onnx {
namespace {

bool takes_other_sizes(const Model& model, const Node& node) {
    try {
        NodeGraph graph(model, node);
        graph.open_input_sizes();
        graph.parse();
        return true;
    } catch (const std::runtime_error&) {
        return false;
    }
}

// The obstacles of one operator.
struct Kind {
    const Obstacle* first;
    int64_t count = 0;

    std::string label() const {
        const std::string op = core::excerpt(first->node->op);
        return count == 1 ? op : fmt::format("{} ({} nodes)", op, count);
    }
};

bool can_run_alone(const Model& model, const Node& node) {
    if (node.is_evaluated()) return false;
    const NodeGraph graph(model, node);
    const auto is_known = [&](const std::string& name) {
        return has_known_shape(model.tensors.at(name));
    };
    return std::ranges::all_of(graph.text().inputs, is_known, &GraphInput::name) &&
           std::ranges::all_of(graph.text().outputs, is_known);
}

}  // namespace

std::vector<Obstacle> find_obstacles(const FileModel& file, const Nodes& nodes) {
    std::vector<Obstacle> obstacles;
    std::set<const Node*> refused;
    for (const Node* node : nodes) {
        try {
            if (!node->is_evaluated()) NodeGraph(file.model, *node).parse();
        } catch (const std::runtime_error& refusal) {
            const bool follows = std::ranges::any_of(node->inputs, [&](const Tensor* input) {
                return input && refused.contains(input->producer) &&
                       (!input->shape || input->dtype == CONVOPS_DTYPE_DEFAULT ||
                        input->dtype == CONVOPS_I64 || file.made_from_sizes.contains(input));
            });
            const bool is_supported = has_translator(node->op) || node->op == "Shape";
            obstacles.push_back({node, refusal.what(), follows && is_supported,
                                 takes_other_sizes(file.model, *node)});
            refused.insert(node);
        }
    }
    return obstacles;
}

std::string list_obstacles(const FileModel& file, const std::vector<Obstacle>& obstacles) {
    std::map<std::string_view, Kind> kinds;
    bool needs_only_sizes = true;
    const auto is_made_from_sizes = [&](const Tensor* tensor) {
        return tensor && file.made_from_sizes.contains(tensor);
    };
    for (const Obstacle& obstacle : obstacles) {
        if (obstacle.follows_another) continue;
        const Node& node = *obstacle.node;
        ++kinds.try_emplace(node.op, Kind{&obstacle}).first->second.count;
        needs_only_sizes &=
            is_made_from_sizes(node.outputs[0]) ||
            (has_translator(node.op) && std::ranges::any_of(node.inputs, is_made_from_sizes));
    }
    std::vector<std::string> labels;
    std::vector<std::string> reasons;
    for (const auto& [op, kind] : kinds) {
        labels.push_back(kind.label());
        if (!has_translator(kind.first->node->op)) continue;
        const std::string& reason = kind.first->reason;
        const bool names_node = reason.starts_with("node \"");  // as the library's own do
        const std::string node = fmt::format(
            R"(node "{}" ({}): )", core::excerpt(kind.first->node->name), core::excerpt(op));
        reasons.push_back(". At " + (names_node ? reason : node + reason));
    }
    const std::string listed =
        fmt::format("these operators are in the way: {}", fmt::join(labels, ", "));
    if (needs_only_sizes) {
        return listed +
               ". They depend on the sizes that the model leaves open, so give its inputs' shapes "
               "when loading it";
    }
    return fmt::format("{}{}", listed, fmt::join(reasons, ""));
}

Nodes nodes_around_layers(const FileModel& file, const Nodes& nodes,
                          const std::vector<Obstacle>& obstacles) {
    std::set<const Node*> runnable(nodes.begin(), nodes.end());
    for (const Obstacle& obstacle : obstacles) runnable.erase(obstacle.node);
    std::erase_if(runnable, [&](const Node* node) { return !can_run_alone(file.model, *node); });

    std::set<const Node*> reached;
    Nodes pending;
    const auto reach = [&](const Node* node) {
        if (runnable.contains(node) && reached.insert(node).second) pending.push_back(node);
    };
    for (const Node* node : nodes) {
        if (is_layer(*node) || node->op.ends_with("Gemm") || node->op.ends_with("MatMul")) {
            reach(node);
        }
    }
    while (!pending.empty()) {
        const Node* node = pending.back();
        pending.pop_back();
        std::ranges::for_each(node->producers, reach);
        for (const Tensor* output : node->outputs) {
            if (output) std::ranges::for_each(output->readers, reach);
        }
    }
    Nodes ordered;
    std::ranges::copy_if(nodes, std::back_inserter(ordered),
                         [&](const Node* node) { return reached.contains(node); });
    return ordered;
}

}  // namespace convops::onnx
