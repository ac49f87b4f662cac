#include "onnx/subgraph.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

namespace convops::onnx {
namespace {

using Json = nlohmann::json;

struct ToJson {
    Json operator()(std::monostate) const { return nullptr; }
    Json operator()(double value) const {
        if (std::isfinite(value)) return value;
        if (std::isnan(value)) return "nan";
        return value > 0 ? "inf" : "-inf";
    }
    Json operator()(const Reals& values) const {
        Json list = Json::array();
        for (const double value : values) list.push_back((*this)(value));
        return list;
    }
    Json operator()(const auto& value) const { return value; }
};

// The one type of the floats that the nodes pass on. Constants are converted, and do not count.
int32_t float_dtype(const std::vector<const Node*>& nodes) {
    const Tensor* first = nullptr;
    for (const Node* node : nodes) {
        for (const auto* tensors : {&node->outputs, &node->inputs}) {
            for (const Tensor* tensor : *tensors) {
                if (!tensor || !tensor->is_floating() || tensor->is_constant) continue;
                if (tensors == &node->outputs && tensor != node->outputs[0]) continue;
                if (!first) first = tensor;
                require(tensor->dtype == first->dtype,
                        "'" + tensor->name + "' is of another type than '" + first->name + "'");
            }
        }
    }
    return first ? first->dtype : CONVOPS_F32;
}

Json input_json(const GraphInput& input) {
    Json shape = Json::array();
    for (const int64_t size : input.shape) shape.push_back(size == kOpenSize ? Json() : Json(size));
    return {{"name", input.name}, {"shape", shape}, {"dtype", dtype_name(input.dtype)}};
}

Json node_json(const GraphNode& node) {
    Json json{{"name", node.name}, {"op", node.op}, {"outputs", node.outputs}};
    for (const Attribute& input : node.inputs) {
        json["inputs"].push_back(std::visit(ToJson{}, input));
    }
    for (const auto& [key, value] : node.keys) json[key] = std::visit(ToJson{}, value);
    return json;
}

}  // namespace

std::string GraphText::json() const {
    Json json{{"dtype", dtype_name(dtype)}, {"inputs", Json::array()}, {"outputs", outputs}};
    for (const GraphInput& input : inputs) json["inputs"].push_back(input_json(input));
    for (const GraphNode& node : nodes) json["nodes"].push_back(node_json(node));
    try {
        return json.dump();
    } catch (const Json::type_error&) {
        throw Refusal("a name is not UTF-8");
    }
}

Subgraph::Subgraph(const Model& model, const std::vector<const Node*>& nodes,
                   std::vector<std::string> outputs) {
    std::vector<GraphNode> translated;
    for (const Node* node : nodes) {
        std::ranges::move(translate(*node), std::back_inserter(translated));
    }
    text.dtype = float_dtype(nodes);
    text.outputs = std::move(outputs);

    // Going backwards, keep the nodes that an output needs. What is still wanted then comes in.
    std::set<std::string> wanted(text.outputs.begin(), text.outputs.end());
    for (auto node = translated.rbegin(); node != translated.rend(); ++node) {
        size_t supplied = 0;
        for (const std::string& output : node->outputs) supplied += wanted.erase(output);
        if (supplied == 0) continue;
        for (const Attribute& input : node->inputs) {
            if (const auto* name = std::get_if<std::string>(&input)) wanted.insert(*name);
        }
        text.nodes.push_back(std::move(*node));
    }
    std::ranges::reverse(text.nodes);

    for (const std::string& name : wanted) {
        const Tensor& tensor = model.tensors.at(name);
        require(tensor.shape.has_value(), "the rank of '" + name + "' is not known");
        require(tensor.is_floating() || tensor.is_integer(),
                "convops lacks the type of '" + name + "'");
        if (tensor.is_constant) {
            constants.push_back(&tensor);
        } else {
            text.inputs.push_back({name, *tensor.shape, tensor.dtype});
        }
    }
}

}  // namespace convops::onnx
