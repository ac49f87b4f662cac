#include "graph/ir/editor.hpp"

namespace convops::graph {

Editor::Editor(Network& network)
    : network_(network), producers_(network.values.size()), readers_(network.values.size()) {
    for (Node& node : network.nodes) {
        producers_[node.output] = &node;
        count_reads(node, 1);
    }
    for (const Port& output : network.outputs) ++readers_[output.value];
}

void Editor::count_reads(const Node& node, int64_t change) {
    producers_.resize(network_.values.size());
    readers_.resize(network_.values.size());
    for (const ValueId input : node.inputs) {
        if (input != kAbsent) readers_[input] += change;
    }
}

Node* Editor::sole_producer(ValueId value) const {
    return readers_[value] == 1 ? producers_[value] : nullptr;
}

Node* Editor::open_layer(ValueId value) const {
    Node* node = sole_producer(value);
    const Layer* layer = node ? node->operation->as_layer() : nullptr;
    const bool is_open =
        layer && layer->desc.is_conv() && layer->desc.epilogue.activation == Activation::kNone;
    return is_open ? node : nullptr;
}

std::optional<float> Editor::scalar(ValueId value) const {
    const auto& constant = network_.values[value].constant;
    if (!constant || constant->size() != 1) return std::nullopt;
    return constant->front();
}

Constant& Editor::own_constant(Node& node, size_t index) {
    const Value& value = network_.values[node.inputs[index]];
    if (readers_[node.inputs[index]] > 1 || value.constant.use_count() > 1) {
        set_input(node, index, network_.add_constant(value.shape, *value.constant));
    }
    return *network_.values[node.inputs[index]].constant;
}

void Editor::absorb(Node& keeper, Node& other) {
    const bool is_later = &other > &keeper;
    for (std::string& name : other.names) {
        if (name != keeper.names.back()) keeper.names.push_back(std::move(name));
    }
    producers_[other.output] = nullptr;
    if (is_later) {
        producers_[keeper.output] = nullptr;
        producers_[other.output] = &keeper;
        keeper.output = other.output;
    }
    set_inputs(other, {});
    other.output = kAbsent;
}

void Editor::absorb_at(Node& keeper, Node& later) {
    absorb(keeper, later);
    std::swap(keeper, later);
    producers_[later.output] = &later;
}

void Editor::set_inputs(Node& node, std::vector<ValueId> inputs) {
    count_reads(node, -1);
    std::swap(node.inputs, inputs);
    count_reads(node, 1);
    for (const ValueId old : inputs) {
        if (old != kAbsent && readers_[old] == 0) network_.values[old].free_constant();
    }
}

void Editor::set_input(Node& node, size_t index, ValueId input) {
    std::vector<ValueId> inputs = node.inputs;
    inputs[index] = input;
    set_inputs(node, std::move(inputs));
}

void Editor::drop_unread_nodes() {
    for (auto node = network_.nodes.rbegin(); node != network_.nodes.rend(); ++node) {
        if (node->output == kAbsent || readers_[node->output] > 0) continue;
        set_inputs(*node, {});
        producers_[node->output] = nullptr;
        node->output = kAbsent;
    }
}

void Editor::finish() {
    drop_unread_nodes();
    std::erase_if(network_.nodes, [](const Node& node) { return node.output == kAbsent; });
    for (size_t i = 0; i < readers_.size(); ++i) {
        if (readers_[i] == 0) network_.values[i].free_constant();
    }
}

Layer& edit_layer(Node& node) {
    const std::shared_ptr<Layer> layer = node.operation->as_layer()->copy();
    node.operation = layer;
    return *layer;
}

}  // namespace convops::graph
