#include "onnx/model.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/base/dtype.hpp"

namespace convops::onnx {
namespace {

int32_t to_dtype(ElementType type) {
    static const std::map<ElementType, int32_t> dtypes = {
        {ElementType::kFloat, CONVOPS_F32},     {ElementType::kFloat16, CONVOPS_F16},
        {ElementType::kBFloat16, CONVOPS_BF16}, {ElementType::kInt64, CONVOPS_I64},
        {ElementType::kUint8, CONVOPS_U8},      {ElementType::kInt8, CONVOPS_S8},
        {ElementType::kInt32, CONVOPS_S32},     {ElementType::kBool, CONVOPS_U8},
        {ElementType::kDouble, CONVOPS_F64}};
    const auto found = dtypes.find(type);
    return found == dtypes.end() ? CONVOPS_DTYPE_DEFAULT : found->second;
}

// External data need not be aligned.
template <class Element>
std::vector<Element> copy_elements(const void* data, size_t count) {
    std::vector<Element> elements(count);
    if (count > 0) std::memcpy(elements.data(), data, count * sizeof(Element));
    return elements;
}

template <class Element>
Reals to_reals(const void* data, size_t count) {
    Reals reals(count);
    std::ranges::transform(copy_elements<Element>(data, count), reals.begin(),
                           [](Element element) { return core::to_float(element); });
    return reals;
}

template <class Element>
Integers to_integers(const void* data, size_t count) {
    const std::vector<Element> elements = copy_elements<Element>(data, count);
    return Integers(elements.begin(), elements.end());
}

Attribute read_elements(ElementType type, const void* data, size_t count) {
    switch (type) {
        case ElementType::kFloat:
            return to_reals<float>(data, count);
        case ElementType::kFloat16:
            return to_reals<core::Half>(data, count);
        case ElementType::kBFloat16:
            return to_reals<core::BFloat16>(data, count);
        case ElementType::kBool:
            return to_integers<uint8_t>(data, count);
        case ElementType::kInt32:
            return to_integers<int32_t>(data, count);
        case ElementType::kInt64:
            return to_integers<int64_t>(data, count);
        default:
            return {};
    }
}

void connect_input(Tensor* tensor, Node& reader) {
    if (!tensor) return;
    tensor->readers.push_back(&reader);
    if (tensor->producer) reader.producers.push_back(tensor->producer);
}

}  // namespace

Attribute to_attribute(const Sizes& sizes) {
    if (std::optional<Integers> numbers = as_numbers(sizes)) return std::move(*numbers);
    return sizes;
}

void Tensor::set_type(ElementType element_type) {
    type = element_type;
    dtype = to_dtype(element_type);
}

void Tensor::set_constant(Integers sizes, const void* bytes) {
    is_constant = true;
    shape = std::move(sizes);
    data = bytes;
    if (size() <= kMaxParameterElements) elements = read_elements(type, data, size());
}

int64_t Tensor::fixed_size(size_t axis) const {
    if (!shape || axis >= shape->size()) return kOpenSize;
    const int64_t stored = (*shape)[axis];
    return stored >= 0 && stored <= kMaxFixedSize ? stored : kOpenSize;
}

bool Tensor::has_fixed_sizes() const {
    return shape && std::ranges::all_of(*shape, [](int64_t stored) {
               return stored >= 0 && stored <= kMaxFixedSize;
           });
}

Size Tensor::size_of(int64_t axis) const {
    return fixed_size(axis) == kOpenSize ? Size::of(name, axis) : Size(fixed_size(axis));
}

void Tensor::forget_sizes() {
    if (shape && !is_constant) std::ranges::fill(*shape, kOpenSize);
}

const Tensor* Tensor::dequantized_codes() const {
    const bool is_dequantized = producer && producer->dequantizes() && !producer->inputs.empty();
    return is_dequantized ? producer->inputs[0] : nullptr;
}

bool Tensor::can_be_in_graph() const {
    const auto unpools = [&](const Node* reader) {
        return reader->op == "MaxUnpool" && reader->inputs.size() > 1 && reader->inputs[1] == this;
    };
    const bool holds_indices = dtype == CONVOPS_I64 && std::ranges::any_of(readers, unpools);
    return is_floating() || is_integer() || dtype == CONVOPS_F64 || holds_indices;
}

int64_t Tensor::size() const {
    if (std::ranges::count(*shape, 0) > 0) return 0;
    return std::accumulate(shape->begin(), shape->end(), int64_t{1}, std::multiplies{});
}

size_t Tensor::bytes() const { return size() * element_bytes(dtype); }

Reals Tensor::f32_elements() const { return to_reals<float>(data, size()); }

Integers Tensor::integer_elements() const {
    if (is_floating()) return {};
    Attribute all = read_elements(type, data, size());
    Integers* integers = std::get_if<Integers>(&all);
    return integers ? std::move(*integers) : Integers{};
}

bool Node::has_used_output(size_t index) const {
    const Tensor* output = index < outputs.size() ? outputs[index] : nullptr;
    return output && (output->is_graph_output || !output->readers.empty());
}

size_t element_bytes(int32_t dtype) { return core::size_of(static_cast<core::DType>(dtype)); }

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
        case CONVOPS_I64:
            return "i64";
        case CONVOPS_F64:
            return "f64";
        default:
            return "f32";
    }
}

void connect(Node& node) {
    for (Tensor* input : node.inputs) connect_input(input, node);
    for (Tensor* input : node.captured) connect_input(input, node);
    for (Tensor* output : node.outputs) {
        if (!output) continue;
        output->producer = &node;
        if (node.name.empty()) node.name = output->name;
        output->is_derived = (node.quantizes() || node.dequantizes()) &&
                             std::ranges::all_of(node.inputs, [](const Tensor* input) {
                                 return !input || input->is_fixed();
                             });
    }
}

void Model::connect() {
    for (Node& node : nodes) onnx::connect(node);
}

}  // namespace convops::onnx
