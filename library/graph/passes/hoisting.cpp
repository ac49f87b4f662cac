// A layer's result is often reshaped or transposed before its residual sum and its activation, as
// where an image becomes a list of tokens. Those then go before the views, so that they can fuse.
#include "graph/ir/node_builder.hpp"
#include "graph/ir/row_operation.hpp"
#include "graph/ops/shared.hpp"
#include "graph/passes/passes.hpp"

namespace convops::graph {
namespace {

// How a value is a view of a layer's result that can still take an activation.
struct ViewOfLayer {
    ValueId source = kAbsent;
    bool has_addend = false;
    std::vector<const Node*> views{};
};

class Hoister {
public:
    explicit Hoister(Network& network)
        : network_(network), editor_(network), origins_(network.values.size()) {}

    void run() {
        std::vector<std::pair<const Node*, std::vector<Node>>> replacements;
        for (const Node& node : network_.nodes) {
            std::vector<Node> parts = visit(node);
            if (!parts.empty()) replacements.emplace_back(&node, std::move(parts));
        }
        if (replacements.empty()) return;
        std::vector<Node> nodes;
        auto next = replacements.begin();
        for (Node& node : network_.nodes) {
            if (next == replacements.end() || next->first != &node) {
                nodes.push_back(std::move(node));
                continue;
            }
            std::ranges::move((next++)->second, std::back_inserter(nodes));
        }
        network_.nodes = std::move(nodes);
    }

private:
    // Null unless the value is such a view, and has one reader.
    ViewOfLayer* origin_of(ValueId value) {
        const bool is_free = editor_.readers(value) == 1 && origins_[value].source != kAbsent;
        return is_free ? &origins_[value] : nullptr;
    }

    // Returns the nodes that replace it, if any do.
    std::vector<Node> visit(const Node& node) {
        if (editor_.open_layer(node.output)) {
            origins_[node.output] = {node.output, node.inputs[kLayerAddend] != kAbsent};
            return {};
        }
        const Instruction* instruction = sole_instruction(&node);
        if (!instruction) {
            const Traits traits = node.operation->traits();
            ViewOfLayer* origin = origin_of(node.inputs[0]);
            if (origin && (traits.keeps_order || traits.permutation)) {
                origin->views.push_back(&node);
                origins_[node.output] = std::move(*origin);
            }
            return {};
        }
        const bool is_sum = sole_function(&node) == Function::kAdd &&
                            network_.shape(node.inputs[0]) == network_.shape(node.inputs[1]);
        if (!is_sum && instruction->kind != Instruction::Kind::kActivate) return {};
        for (size_t side = 0; side < node.inputs.size(); ++side) {
            ViewOfLayer* origin = origin_of(node.inputs[side]);
            if (!origin || (is_sum && origin->has_addend)) continue;
            std::vector<Node> parts = hoist(node, side, *origin);
            origin->has_addend = true;
            if (is_sum) origins_[node.output] = std::move(*origin);
            return parts;
        }
        return {};
    }

    // Makes the node's result the origin's source.
    std::vector<Node> hoist(const Node& node, size_t side, ViewOfLayer& origin) {
        if (origin.views.empty()) {
            origin.source = node.output;
            return {};
        }
        std::vector<Node> parts;
        NodeBuilder nodes(network_, node, parts);
        std::vector<ValueId> inputs = node.inputs;
        for (auto view = origin.views.rbegin(); view != origin.views.rend() && inputs.size() > 1;
             ++view) {
            const Shape* axes = (*view)->operation->traits().permutation;
            const OperationPtr undoing = axes ? transpose_of(inverse(*axes))
                                              : reshape_of(network_.shape((*view)->inputs[0]));
            inputs[1 - side] = nodes.add(undoing, {inputs[1 - side]});
        }
        inputs[side] = origin.source;
        ValueId result = origin.source = nodes.add(node.operation, inputs);
        for (const Node* view : origin.views) {
            const bool permutes = view->operation->traits().permutation != nullptr;
            result = nodes.add(
                permutes ? view->operation : reshape_of(network_.shape(view->output)), {result});
        }
        parts.back().output = node.output;
        return parts;
    }

    Network& network_;
    Editor editor_;
    std::vector<ViewOfLayer> origins_;  // of each value
};

}  // namespace

void hoist_over_views(Network& network) { Hoister(network).run(); }

}  // namespace convops::graph
