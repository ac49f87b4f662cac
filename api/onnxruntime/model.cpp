#include "model.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>

#include "ort.hpp"

namespace convops::onnx {
namespace {

// Operators take their parameters, such as a Split's sizes, from constants no longer than this.
constexpr size_t kMaxParameterElements = 1024;

int32_t to_dtype(ONNXTensorElementDataType type) {
    switch (type) {
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT:
            return CONVOPS_F32;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16:
            return CONVOPS_F16;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16:
            return CONVOPS_BF16;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64:
            return CONVOPS_I64;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8:
            return CONVOPS_U8;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8:
            return CONVOPS_S8;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32:
            return CONVOPS_S32;
        default:
            return CONVOPS_DTYPE_DEFAULT;
    }
}

// External data need not be aligned.
template <class Element>
std::vector<Element> copy_elements(const void* data, size_t count) {
    std::vector<Element> elements(count);
    if (count > 0) std::memcpy(static_cast<void*>(elements.data()), data, count * sizeof(Element));
    return elements;
}

template <class Element>
Reals to_reals(const void* data, size_t count) {
    Reals reals(count);
    std::ranges::transform(copy_elements<Element>(data, count), reals.begin(),
                           [](Element element) { return static_cast<float>(element); });
    return reals;
}

template <class Element>
Integers to_integers(const void* data, size_t count) {
    const std::vector<Element> elements = copy_elements<Element>(data, count);
    return Integers(elements.begin(), elements.end());
}

Attribute read_elements(ONNXTensorElementDataType type, const void* data, size_t count) {
    switch (type) {
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT:
            return to_reals<float>(data, count);
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16:
            return to_reals<Ort::Float16_t>(data, count);
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16:
            return to_reals<Ort::BFloat16_t>(data, count);
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32:
            return to_integers<int32_t>(data, count);
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64:
            return to_integers<int64_t>(data, count);
        default:
            return {};
    }
}

void read_constant(Ort::ConstValueInfo info, Tensor& tensor) {
    Ort::ConstValue value{nullptr};
    Ort::ThrowOnError(info.GetInitializer(value));
    if (!value || !value.IsTensor()) return;
    const auto type = value.GetTensorTypeAndShapeInfo();
    tensor.is_constant = true;
    tensor.shape = type.GetShape();
    tensor.data = value.GetTensorRawData();
    if (type.GetElementCount() <= kMaxParameterElements) {
        tensor.elements = read_elements(type.GetElementType(), tensor.data, type.GetElementCount());
    }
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
    tensor.dtype = to_dtype(type.GetElementType());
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
              .handle = static_cast<const OrtNode*>(source)};
    for (const Ort::ConstOpAttr& attribute : source.GetAttributes()) {
        node.attributes[attribute.GetName()] = read_attribute(attribute);
    }
    return node;
}

}  // namespace

int64_t Tensor::size() const {
    return std::accumulate(shape->begin(), shape->end(), int64_t{1}, std::multiplies{});
}

size_t Tensor::bytes() const { return size() * element_bytes(dtype); }

Reals Tensor::f32_elements() const { return to_reals<float>(data, size()); }

size_t element_bytes(int32_t dtype) {
    if (dtype == CONVOPS_U8 || dtype == CONVOPS_S8) return sizeof(uint8_t);
    if (dtype == CONVOPS_F16 || dtype == CONVOPS_BF16) return sizeof(uint16_t);
    return dtype == CONVOPS_I64 ? sizeof(int64_t) : sizeof(uint32_t);
}

const char* dtype_name(int32_t dtype) {
    switch (dtype) {
        case CONVOPS_F16:
            return "f16";
        case CONVOPS_BF16:
            return "bf16";
        case CONVOPS_U8:
            return "u8";
        case CONVOPS_S8:
            return "s8";
        case CONVOPS_S32:
            return "s32";
        default:
            return "f32";
    }
}

Model::Model(const OrtGraph* graph) {
    const auto tensor_of = [this](Ort::ConstValueInfo info) -> Tensor* {
        if (!info) return nullptr;
        const auto [entry, is_new] = tensors.try_emplace(info.GetName());
        if (is_new) entry->second = read_tensor(info);
        return &entry->second;
    };
    const auto connect = [](Tensor* tensor, Node& reader) {
        if (!tensor) return;
        tensor->readers.push_back(&reader);
        if (tensor->producer) reader.producers.push_back(tensor->producer);
    };

    const std::vector<Ort::ConstNode> sources = Ort::ConstGraph{graph}.GetNodes();
    nodes.reserve(sources.size());
    for (const Ort::ConstNode& source : sources) {
        Node& node = nodes.emplace_back(read_node(source));
        for (const Ort::ConstValueInfo& info : source.GetInputs()) {
            node.inputs.push_back(tensor_of(info));
            connect(node.inputs.back(), node);
        }
        for (const Ort::ConstValueInfo& info : source.GetImplicitInputs()) {
            connect(tensor_of(info), node);
        }
        for (const Ort::ConstValueInfo& info : source.GetOutputs()) {
            Tensor* output = node.outputs.emplace_back(tensor_of(info));
            if (!output) continue;
            output->producer = &node;
            if (node.name.empty()) node.name = output->name;
            output->is_derived = (node.quantizes() || node.dequantizes()) &&
                                 std::ranges::all_of(node.inputs, [](const Tensor* input) {
                                     return !input || input->is_fixed();
                                 });
        }
    }
}

void Model::doubt_stored_sizes(const OrtGraph* graph) {
    const auto is_open = [](Ort::ConstValueInfo info) {
        const std::optional<Integers> shape = read_tensor(info).shape;
        return !shape || std::ranges::count(*shape | std::views::drop(1), kOpenSize) > 0;
    };
    const Ort::ConstGraph source{graph};
    const bool is_subgraph = source.GetParentNode() != nullptr;  // its inputs are not checked
    if (!is_subgraph && std::ranges::none_of(source.GetInputs(), is_open)) return;
    for (auto& [name, tensor] : tensors) tensor.has_sure_sizes = tensor.is_fixed();
}

}  // namespace convops::onnx
