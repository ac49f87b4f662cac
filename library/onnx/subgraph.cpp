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
    Json operator()(const Size& size) const {
        const Size::Expression* expression = size.expression();
        if (!expression) return *size.number();
        Json json;
        switch (expression->operation) {
            case Size::Operation::kSizeOf:
                json["size_of"] = Json::array({expression->tensor, expression->axis});
                break;
            case Size::Operation::kAdd:
                json["add"] = (*this)(expression->operands);
                break;
            case Size::Operation::kSubtract:
                json["subtract"] = (*this)(expression->operands);
                break;
            case Size::Operation::kMultiply:
                json["multiply"] = (*this)(expression->operands);
                break;
            case Size::Operation::kDivide:
                json["divide"] = (*this)(expression->operands);
                break;
        }
        return json;
    }
    Json operator()(const Sizes& sizes) const {
        Json list = Json::array();
        for (const Size& size : sizes) list.push_back((*this)(size));
        return list;
    }
    Json operator()(const auto& value) const { return value; }
};

// Those whose elements it reads, and those whose sizes it does.
std::vector<std::string> tensors_read_by(const GraphNode& node) {
    std::vector<std::string> names;
    for (const Attribute& input : node.inputs) {
        if (const auto* name = std::get_if<std::string>(&input)) names.push_back(*name);
    }
    for (const auto& [key, value] : node.keys) {
        const Sizes* sizes = std::get_if<Sizes>(&value);
        if (sizes) std::ranges::move(tensor_names(*sizes), std::back_inserter(names));
    }
    return names;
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

int32_t float_dtype(const std::vector<const Node*>& nodes) {
    std::set<int32_t> dtypes;
    const auto count = [&](const Tensor* tensor) {
        if (tensor && tensor->is_floating() && !tensor->is_constant) dtypes.insert(tensor->dtype);
    };
    for (const Node* node : nodes) {
        if (node->is_evaluated()) continue;
        count(node->outputs[0]);
        if (node->op != "Cast") std::ranges::for_each(node->inputs, count);
    }
    return dtypes.size() == 1 ? *dtypes.begin() : CONVOPS_F32;
}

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
    const NodeSet members(nodes.begin(), nodes.end());
    std::vector<GraphNode> translated;
    for (const Node* node : nodes) {
        std::ranges::move(translate(*node, members), std::back_inserter(translated));
    }
    text.dtype = float_dtype(nodes);
    text.outputs = std::move(outputs);
    for (const std::string& name : text.outputs) {
        const Tensor& output = model.tensors.at(name);
        require(!output.is_evaluated, "'" + name + "' is the result of shape arithmetic");
        require(!output.is_floating() || output.dtype == text.dtype,
                "'" + name + "' is of a narrower type than the floats before it");
    }

    // Going backwards, keep the nodes that an output needs. What is still wanted then comes in.
    std::set<std::string> wanted(text.outputs.begin(), text.outputs.end());
    for (auto node = translated.rbegin(); node != translated.rend(); ++node) {
        size_t supplied = 0;
        for (const std::string& output : node->outputs) supplied += wanted.erase(output);
        if (supplied == 0) continue;
        for (std::string& name : tensors_read_by(*node)) wanted.insert(std::move(name));
        text.nodes.push_back(std::move(*node));
    }
    std::ranges::reverse(text.nodes);

    for (const std::string& name : wanted) {
        const Tensor& tensor = model.tensors.at(name);
        require(tensor.shape.has_value(), "the rank of '" + name + "' is not known");
        require(tensor.can_be_in_graph(), "convops lacks the type of '" + name + "'");
        if (tensor.is_constant) {
            constants.push_back(&tensor);
        } else {
            text.inputs.push_back({name, *tensor.shape, tensor.dtype});
        }
    }
}

}  // namespace convops::onnx
