#include "onnx/inference.hpp"

#include <algorithm>
#include <ranges>

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

int64_t open_if_out_of_range(int64_t size) {
    return size >= 0 && size <= kMaxFixedSize ? size : kOpenSize;
}

void apply_shape_rule(const Rule& rule, Node& node) {
    Inference inference(node);
    try {
        rule.infer(inference);
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the rest stays unknown
    }
}

// ONNX Runtime computes with integers of these types, for shapes and their conditions.
bool may_hold_sizes(const Tensor& tensor) {
    return tensor.type == ElementType::kInt64 || tensor.type == ElementType::kInt32 ||
           tensor.type == ElementType::kBool;
}

bool fits_type(const Size& size, ElementType type) {
    const std::optional<int64_t> number = size.number();
    if (type == ElementType::kBool) return number == 0 || number == 1;
    return type == ElementType::kInt64 || !number || (*number >= INT32_MIN && *number <= INT32_MAX);
}

void evaluate(const Rule& rule, Node& node) {
    Tensor* result = node.outputs.size() == 1 ? node.outputs[0] : nullptr;
    if (!result || result->is_constant || !may_hold_sizes(*result) || !result->shape) return;
    const int64_t count = product_of_sizes(*result->shape, 0, result->rank());
    if (count == kOpenSize || count > kMaxParameterElements) return;
    try {
        NodeReader reader(node);
        const Sizes sizes = rule.evaluate(reader);
        const auto fits = [&](const Size& size) { return fits_type(size, result->type); };
        if (std::ssize(sizes) != count || !std::ranges::all_of(sizes, fits)) return;
        result->elements = to_attribute(sizes);
        result->is_evaluated = true;
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): it depends on data
    }
}

bool is_open_input(const Tensor& tensor) {
    return !tensor.producer && (!tensor.shape || std::ranges::count(*tensor.shape, kOpenSize) > 0);
}

}  // namespace

Tensor* Inference::output_at(size_t index) const {
    Tensor* output = index < node().outputs.size() ? node().outputs[index] : nullptr;
    return output && !output->is_constant ? output : nullptr;
}

void Inference::set_type(ElementType type, size_t output) {
    Tensor* tensor = output_at(output);
    if (tensor && tensor->type == ElementType::kUndefined) tensor->set_type(type);
}

void Inference::set_rank(int64_t rank, size_t output) {
    require(rank >= 0 && rank <= kMaxRank, "its result's rank is out of range");
    set_shape(Integers(rank, kOpenSize), output);
}

void Inference::set_shape(Integers shape, size_t output) {
    Tensor* tensor = output_at(output);
    if (!tensor || std::ssize(shape) > kMaxRank) return;
    const bool has_this_rank = tensor->shape && tensor->shape->size() == shape.size();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        shape[axis] = open_if_out_of_range(shape[axis]);
        if (shape[axis] == kOpenSize && has_this_rank) shape[axis] = tensor->fixed_size(axis);
    }
    tensor->shape = std::move(shape);
}

void Inference::share_rank(const std::vector<size_t>& inputs) {
    std::vector<Tensor*> tensors;
    for (const size_t index : inputs) {
        if (has_input(index)) tensors.push_back(node().inputs[index]);
    }
    if (Tensor* output = output_at(0)) tensors.push_back(output);
    const auto known = std::ranges::find_if(tensors, [](const Tensor* t) { return !!t->shape; });
    if (known == tensors.end() || (*known)->rank() > kMaxRank) return;
    for (Tensor* tensor : tensors) {
        if (!tensor->shape) tensor->shape = Integers((*known)->rank(), kOpenSize);
    }
}

void infer_outputs(Node& node) {
    const Rule* rule = find_rule(node.op);
    if (!rule) return;
    apply_shape_rule(*rule, node);
    for (Tensor* output : node.outputs) {
        const bool lacks_type = output && output->type == ElementType::kUndefined;
        if (lacks_type && !node.inputs.empty() && node.inputs[0]) {
            output->set_type(node.inputs[0]->type);
        }
    }
    if (rule->evaluate) evaluate(*rule, node);
}

void infer_tensors(Model& model) {
    if (std::ranges::any_of(model.tensors | std::views::values, is_open_input)) {
        for (Tensor& tensor : model.tensors | std::views::values) {
            if (tensor.producer) tensor.forget_sizes();
        }
    }
    std::ranges::for_each(model.nodes, infer_outputs);
    const auto has_rank = [](const Tensor& tensor) { return tensor.shape.has_value(); };
    if (std::ranges::all_of(model.tensors | std::views::values, has_rank)) return;
    // Ranks spread backwards too, as from a convolution's weights to all that leads up to it.
    std::ranges::for_each(model.nodes | std::views::reverse, infer_outputs);
    std::ranges::for_each(model.nodes, infer_outputs);
}

int64_t add_sizes(int64_t a, int64_t b) {
    if (open_if_out_of_range(a) == kOpenSize || open_if_out_of_range(b) == kOpenSize) {
        return kOpenSize;
    }
    return open_if_out_of_range(a + b);
}

int64_t multiply_sizes(int64_t a, int64_t b) {
    if (open_if_out_of_range(a) == kOpenSize || open_if_out_of_range(b) == kOpenSize) {
        return kOpenSize;
    }
    return open_if_out_of_range(a * b);
}

int64_t product_of_sizes(const Integers& shape, int64_t first, int64_t end) {
    int64_t product = 1;
    for (int64_t axis = first; axis < end; ++axis) product = multiply_sizes(product, shape[axis]);
    return product;
}

Integers broadcast_shapes(Integers a, Integers b) {
    if (a.size() < b.size()) a.swap(b);
    b.insert(b.begin(), a.size() - b.size(), 1);
    for (size_t axis = 0; axis < a.size(); ++axis) {
        if (a[axis] == 1 || (a[axis] == kOpenSize && b[axis] != 1)) a[axis] = b[axis];
    }
    return a;
}

}  // namespace convops::onnx
