#include "onnx/file/simplify.hpp"

#include "onnx/file/elements.hpp"

namespace convops::onnx {

void set_tensor_attribute(Node& node, const std::string& name, const TensorProto& proto,
                          Constants& constants) {
    Tensor tensor{.name = name};
    constants.read(proto, tensor);
    if (!tensor.is_constant || tensor.size() != 1) return;
    const Number value = load_number(tensor, 0);
    node.attributes[name + "_type"] = static_cast<int64_t>(tensor.type);
    if (is_real(tensor.type)) {
        node.attributes[name] = Reals{static_cast<double>(value)};
    } else {
        node.attributes[name] = Integers{static_cast<int64_t>(std::min<Number>(value, INT64_MAX))};
    }
}

bool settle_sizes(const Node& node, Constants& constants) {
    Tensor& result = *node.outputs[0];
    if (!node.is_evaluated() || !std::holds_alternative<Integers>(result.elements)) return false;
    const Integers numbers = std::get<Integers>(result.elements);
    result.is_evaluated = false;
    constants.compute(result, result.type, *result.shape, [&](char* elements) {
        for (int64_t i = 0; i < std::ssize(numbers); ++i) {
            store_number(numbers[i], result.type, elements, i);
        }
    });
    return true;
}

const GraphProto* decided_branch(const Node& node, const AttributeProtos& attributes) {
    const Tensor* condition = node.op == "If" && !node.inputs.empty() ? node.inputs[0] : nullptr;
    if (!condition || !condition->is_constant || condition->size() != 1) return nullptr;
    const auto branch =
        attributes.find(load_number(*condition, 0) != 0 ? "then_branch" : "else_branch");
    return branch == attributes.end() ? nullptr : branch->second->graph.get();
}

bool passes_input_on(const Node& node) {
    if (node.inputs.empty() || !node.inputs[0]) return false;
    if (node.op != "Dropout") return node.op == "Identity";
    const Tensor* trains = node.inputs.size() > 2 ? node.inputs[2] : nullptr;
    return !trains || (trains->is_constant && trains->size() == 1 && load_number(*trains, 0) == 0);
}

void replace_cast_like(Node& node) {
    if (node.op == "CastLike" && node.inputs.size() == 2 && node.inputs[1]) {
        node.op = "Cast";
        node.attributes["to"] = static_cast<int64_t>(node.inputs[1]->type);
        node.inputs.pop_back();
    }
}

}  // namespace convops::onnx
