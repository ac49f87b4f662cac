#include "onnx/translation.hpp"

#include <fmt/core.h>

#include "onnx/operators/operators.hpp"

namespace convops::onnx {
namespace {

Translators all_translators() {
    Translators all = layer_translators();
    all.merge(arithmetic_translators());
    all.merge(quantized_translators());
    all.merge(resize_translators());
    all.merge(shape_translators());
    return all;
}

}  // namespace

bool Translation::has_input(size_t index) const {
    return index < node_.inputs.size() && node_.inputs[index];
}

const Tensor& Translation::input(size_t index) const {
    if (!has_input(index)) throw Refusal(fmt::format("input {} is missing", index));
    return *node_.inputs[index];
}

Attribute Translation::operand(size_t index) const {
    if (!has_input(index)) return {};
    return input(index).name;
}

int64_t Translation::rank(size_t index) const {
    const Tensor& tensor = input(index);
    require(tensor.shape.has_value(), "the rank of '" + tensor.name + "' is not known");
    return tensor.rank();
}

template <class List>
List Translation::parameter(const std::string& name, size_t index) {
    if (!has_input(index)) return find<List>(name).value_or(List{});
    const List* elements = std::get_if<List>(&input(index).elements);
    require(elements != nullptr, "its input '" + name + "' is not a short constant");
    return *elements;
}

Integers Translation::integers(const std::string& name, size_t index) {
    return parameter<Integers>(name, index);
}

Reals Translation::reals(const std::string& name, size_t index) {
    return parameter<Reals>(name, index);
}

std::optional<double> Translation::scalar(const std::string& name, size_t index) {
    if (!has_input(index)) return find<double>(name);
    const Reals values = reals(name, index);
    require(values.size() == 1, "its input '" + name + "' is not one number");
    return values[0];
}

std::string Translation::emit(const std::string& op, std::vector<Attribute> inputs,
                              Attributes keys) {
    while (!inputs.empty() && std::holds_alternative<std::monostate>(inputs.back())) {
        inputs.pop_back();
    }
    std::string result = fmt::format("{}/convops:{}", node_.outputs[0]->name, emitted_.size());
    emitted_.push_back({node_.name, op, std::move(inputs), {result}, std::move(keys)});
    return result;
}

std::vector<GraphNode> Translation::finish() {
    for (const auto& [name, value] : node_.attributes) {
        require(read_.contains(name), "convops does not know the attribute " + name);
    }
    GraphNode& last = emitted_.back();
    last.outputs.clear();
    for (const Tensor* output : node_.outputs) {
        if (!output) {
            require(node_.op != "Split", "one of its parts has no name");
        } else if (last.outputs.empty() || node_.op == "Split" || last.op == "causal_conv") {
            last.outputs.push_back(output->name);
        } else {
            require(output->readers.empty() && !output->is_graph_output,
                    "convops does not compute its output '" + output->name + "'");
        }
    }
    return std::move(emitted_);
}

std::vector<GraphNode> translate(const Node& node) {
    static const Translators translators = all_translators();
    const auto translator = translators.find(node.op);
    require(translator != translators.end(), "convops has no such operator");
    const Tensor* result = node.outputs.empty() ? nullptr : node.outputs[0];
    // Such are the nodes that work out shapes.
    const bool is_wide_integer =
        result && (result->dtype == CONVOPS_I64 || result->dtype == CONVOPS_S32);
    static const Translators arithmetic = arithmetic_translators();
    const bool needs_floats = arithmetic.contains(node.op) && node.op != "Identity";
    require(!(is_wide_integer && node.op != "ConvInteger") &&
                !(needs_floats && result && result->is_integer()),
            "it works on integers");
    require(result && (result->is_floating() || result->is_integer()),
            "convops lacks the type of its result");
    Translation translation(node);
    translator->second(translation);
    return translation.finish();
}

}  // namespace convops::onnx
