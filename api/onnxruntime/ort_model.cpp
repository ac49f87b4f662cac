#include "ort_model.hpp"

#include "ort.hpp"

namespace convops::onnx {
namespace {

void read_constant(Ort::ConstValueInfo info, Tensor& tensor) {
    Ort::ConstValue value{nullptr};
    Ort::ThrowOnError(info.GetInitializer(value));
    if (!value || !value.IsTensor()) return;
    tensor.set_constant(value.GetTensorTypeAndShapeInfo().GetShape(), value.GetTensorRawData());
}

Tensor read_tensor(Ort::ConstValueInfo info) {
    Tensor tensor{.name = info.GetName(), .is_graph_output = info.IsGraphOutput()};
    // An optional output that nothing reads may have no type.
    const OrtTypeInfo* handle = nullptr;
    const Ort::Status status{Ort::GetApi().GetValueInfoTypeInfo(info, &handle)};
    if (!status.IsOK() || !handle) return tensor;
    const Ort::ConstTypeInfo type_info{handle};
    if (type_info.GetONNXType() != ONNX_TYPE_TENSOR) return tensor;

    const auto type = type_info.GetTensorTypeAndShapeInfo();
    tensor.set_type(static_cast<ElementType>(type.GetElementType()));
    if (type.HasShape()) tensor.shape = type.GetShape();
    if (info.IsConstantInitializer()) read_constant(info, tensor);
    return tensor;
}

template <class T>
T read_single(Ort::ConstOpAttr attribute) {
    T value{};
    Ort::ThrowOnError(attribute.GetValue(value));
    return value;
}

template <class T>
std::vector<T> read_list(Ort::ConstOpAttr attribute) {
    std::vector<T> values;
    Ort::ThrowOnError(attribute.GetValueArray(values));
    return values;
}

void read_tensor_attribute(Ort::ConstOpAttr attribute, Attributes& attributes) {
    Ort::Value value{nullptr};
    if (!attribute.GetTensorAttributeAsOrtValue(value).IsOK()) return;
    const auto type = value.GetTensorTypeAndShapeInfo();
    Tensor tensor;
    tensor.set_type(static_cast<ElementType>(type.GetElementType()));
    tensor.set_constant(type.GetShape(), value.GetTensorRawData());
    attributes[attribute.GetName()] = tensor.elements;
    attributes[attribute.GetName() + "_type"] = static_cast<int64_t>(tensor.type);
}

Attribute read_attribute(Ort::ConstOpAttr attribute) {
    // ONNX Runtime has no name for some types of attribute, and no claimed operator has them.
    OrtOpAttrType type{};
    if (!Ort::Status{Ort::GetApi().OpAttr_GetType(attribute, &type)}.IsOK()) return {};
    switch (type) {
        case ORT_OP_ATTR_INT:
            return read_single<int64_t>(attribute);
        case ORT_OP_ATTR_FLOAT:
            return double{read_single<float>(attribute)};
        case ORT_OP_ATTR_STRING:
            return read_single<std::string>(attribute);
        case ORT_OP_ATTR_INTS:
            return read_list<int64_t>(attribute);
        case ORT_OP_ATTR_FLOATS: {
            const auto values = read_list<float>(attribute);
            return Reals(values.begin(), values.end());
        }
        default:
            return {};
    }
}

Node read_node(Ort::ConstNode source) {
    const std::string domain = source.GetDomain();
    const std::string prefix = domain.empty() || domain == "ai.onnx" ? "" : domain + ".";
    const char* provider = nullptr;
    Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(source, &provider));
    Node node{.name = source.GetName(),
              .op = prefix + source.GetOperatorType(),
              .opset = source.GetSinceVersion(),
              .is_assigned = provider && *provider,
              .has_fallback = true,
              .handle = static_cast<const OrtNode*>(source)};
    for (const Ort::ConstOpAttr& attribute : source.GetAttributes()) {
        node.attributes[attribute.GetName()] = read_attribute(attribute);
        if (node.op == "ConstantOfShape") read_tensor_attribute(attribute, node.attributes);
    }
    return node;
}

}  // namespace

void read_graph(const OrtGraph* graph, Model& model) {
    const auto tensors_of = [&](const std::vector<Ort::ConstValueInfo>& infos) {
        std::vector<Tensor*> tensors(infos.size(), nullptr);
        for (size_t i = 0; i < infos.size(); ++i) {
            if (!infos[i]) continue;
            const auto [entry, is_new] = model.tensors.try_emplace(infos[i].GetName());
            if (is_new) entry->second = read_tensor(infos[i]);
            tensors[i] = &entry->second;
        }
        return tensors;
    };
    for (const Ort::ConstNode& source : Ort::ConstGraph{graph}.GetNodes()) {
        Node& node = model.nodes.emplace_back(read_node(source));
        node.inputs = tensors_of(source.GetInputs());
        node.captured = tensors_of(source.GetImplicitInputs());
        node.outputs = tensors_of(source.GetOutputs());
    }
    model.connect();
}

}  // namespace convops::onnx
