#include <fmt/ranges.h>

#include "core/problem/names.hpp"
#include "graph/ir/layer.hpp"

namespace convops::graph {
namespace {

std::string reference_to(const Network& network, ValueId id) {
    if (id == kAbsent) return "-";
    const Value& value = network.values[id];
    if (value.constant && value.constant->size() == 1) return fmt::format("{}", value.at(0));
    return fmt::format("%{}", id);
}

std::string type_of(const Network& network, ValueId id) {
    const auto [dtype, quantization] = network.storage(id);
    std::string text = name_of(dtype) + to_string(network.shape(id));
    if (quantization == Quantization{}) return text;
    return fmt::format("{} * {} from {}", text, quantization.scale, quantization.zero_point);
}

// Weights that a layer has taken over leave a value with their shape alone.
bool is_handed_over(const Node& node, size_t input) {
    const Layer* layer = node.operation->as_layer();
    return layer && layer->weights && input == kLayerWeights;
}

}  // namespace

std::string Node::label() const {
    const std::string kind = op ? fmt::format(" ({})", op) : "";
    return fmt::format("node \"{}\"{}", excerpt(names.front()), kind);
}

Shape infer_shape(const Network& network, const Node& node) {
    Shape shape = node.operation->infer({network, node});
    check_shape(shape, "the result");
    return shape;
}

std::string to_string(const Network& network) {
    std::string text;
    for (const Port& input : network.inputs) {
        text += fmt::format("%{} = input : {}  # {}\n", input.value, type_of(network, input.value),
                            network.values[input.value].name);
    }
    for (const Node& node : network.nodes) {
        std::vector<std::string> inputs;
        inputs.reserve(node.inputs.size());
        for (const ValueId input : node.inputs) inputs.push_back(reference_to(network, input));
        while (!inputs.empty() && inputs.back() == "-") inputs.pop_back();
        text +=
            fmt::format("%{} = {}({}) : {}  # {}\n", node.output, node.op, fmt::join(inputs, ", "),
                        type_of(network, node.output), fmt::join(node.names, " + "));
    }
    for (const Port& output : network.outputs) text += fmt::format("output %{}\n", output.value);
    return text;
}

void check_network(const Network& network) {
    std::vector<bool> is_written(network.values.size());
    for (const Port& input : network.inputs) is_written[input.value] = true;
    for (const Node& node : network.nodes) {
        const auto expect = [&](bool holds, const char* fault) {
            if (!holds) fail(Status::kInternalError, "{} {}", node.label(), fault);
        };
        for (size_t i = 0; i < node.inputs.size(); ++i) {
            const ValueId input = node.inputs[i];
            expect(input == kAbsent || is_written[input] || network.values[input].is_constant() ||
                       is_handed_over(node, i),
                   "reads a tensor that is not written yet");
        }
        expect(node.output != kAbsent && !is_written[node.output], "has no result of its own");
        is_written[node.output] = true;
        const Shape inferred = infer_shape(network, node);
        expect(std::ranges::equal(inferred, network.shape(node.output), agree),
               "has a result of another shape than it infers");
    }
    for (const Port& output : network.outputs) {
        if (!is_written[output.value]) fail(Status::kInternalError, "an output is not written");
    }
}

}  // namespace convops::graph
