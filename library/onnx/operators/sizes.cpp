// The operators with which shape arithmetic begins, and how its elements are addressed.

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

// The axes whose sizes a Shape gives.
Integers measured_axes(NodeReader& node) {
    const int64_t rank = node.rank();
    const auto clamped = [&](int64_t axis) {
        return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const int64_t first = clamped(node.integer("start", 0));
    return axes_from(first, std::max(first, clamped(node.integer("end", rank))));
}

void infer_shape_of(Inference& in) {
    in.set_type(ElementType::kInt64);
    in.set_rank(1);
    in.set_shape({std::ssize(measured_axes(in))});
}

Sizes evaluate_shape_of(NodeReader& node) {
    Sizes sizes;
    for (const int64_t axis : measured_axes(node)) sizes.push_back(node.input(0).size_of(axis));
    return sizes;
}

void infer_element_count(Inference& in) {
    in.set_type(ElementType::kInt64);
    in.set_rank(0);
}

Sizes evaluate_element_count(NodeReader& node) {
    std::optional<Size> count = 1;
    for (int64_t axis = 0; count && axis < node.rank(); ++axis) {
        count = Size::combine(Size::Operation::kMultiply, node.input(0).size_of(axis), *count);
    }
    require(count.has_value(), "its result is out of range");
    return {*count};
}

void infer_constant_of_shape(Inference& in) {
    const auto fallback = static_cast<int64_t>(ElementType::kFloat);
    in.set_type(static_cast<ElementType>(in.integer("value_type", fallback)));
    in.set_rank(in.input(0).fixed_size(0));
    in.set_shape(fixed_or_open(in.sizes("shape", 0)));
}

void constant_of_shape(Translation& t) {
    t.ignore("value_type");  // the result has it too
    const Reals value = t.find<Reals>("value").value_or(Reals{0});
    require(value.size() == 1, "its value is not one number");
    t.emit("expand", {value[0]}, {{"shape", to_attribute(t.sizes("shape", 0))}});
}

Sizes evaluate_constant_of_shape(NodeReader& node) {
    const Integers value = node.find<Integers>("value").value_or(Integers{});
    require(value.size() == 1, "its value is not one number");
    return Sizes(node.result().size(), value[0]);
}

// The start, the limit or the step of a Range, small enough for sums not to overflow.
int64_t range_bound(NodeReader& node, size_t index) {
    const Integers values = node.integers("bound", index);
    require(values.size() == 1 && values[0] >= INT32_MIN && values[0] <= INT32_MAX,
            "a bound is not one small number");
    return values[0];
}

void infer_range(Inference& in) {
    in.set_rank(1);
    in.set_shape({count_steps(range_bound(in, 0), range_bound(in, 1), range_bound(in, 2))});
}

Sizes evaluate_range(NodeReader& node) {
    const int64_t first = range_bound(node, 0);
    const int64_t step = range_bound(node, 2);
    require(count_steps(first, range_bound(node, 1), step) == node.result().size(),
            "its result has another size");
    Sizes sizes(node.result().size());
    for (int64_t i = 0; i < std::ssize(sizes); ++i) sizes[i] = first + i * step;
    return sizes;
}

}  // namespace

Integers fixed_or_open(const Sizes& sizes) {
    Integers shape;
    for (const Size& size : sizes) shape.push_back(size.number().value_or(kOpenSize));
    return shape;
}

int64_t count_steps(int64_t first, int64_t limit, int64_t step) {
    require(step != 0, "its step is 0");
    if (step > 0) return limit > first ? (limit - first - 1) / step + 1 : 0;
    return limit < first ? (limit - first + 1) / step + 1 : 0;
}

Integers strides_of(const Integers& shape) {
    Integers strides(shape.size());
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
        strides[axis] = product_of_sizes(shape, axis + 1, std::ssize(shape));
    }
    return strides;
}

Sizes elements_of(NodeReader& node, size_t index) {
    require(node.has_input(index), "an input is missing");
    return node.sizes("data", index);
}

Sizes strided_elements(const NodeReader& node, const Sizes& source, int64_t first,
                       const Integers& strides) {
    const Integers& shape = *node.result().shape;
    require(strides.size() == shape.size(), "its result has another rank");
    Sizes sizes(node.result().size());
    for (int64_t i = 0; i < std::ssize(sizes); ++i) {
        int64_t offset = first;
        int64_t rest = i;
        for (size_t axis = shape.size(); axis-- > 0;) {
            offset += rest % shape[axis] * strides[axis];
            rest /= shape[axis];
        }
        require(offset >= 0 && offset < std::ssize(source), "it reads beyond its input");
        sizes[i] = source[offset];
    }
    return sizes;
}

Sizes broadcast_elements(NodeReader& node, size_t index) {
    const Sizes source = elements_of(node, index);
    const Integers shape = node.shape(index);
    Integers strides = strides_of(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1) strides[axis] = 0;
    }
    require(std::ssize(shape) <= node.result().rank(), "its result has another rank");
    strides.insert(strides.begin(), node.result().rank() - shape.size(), 0);
    return strided_elements(node, source, 0, strides);
}

Rules size_rules() {
    return {
        {"ConstantOfShape",
         {infer_constant_of_shape, constant_of_shape, Work::kMove, Results::kFloats,
          evaluate_constant_of_shape}},
        {"Range", {.infer = infer_range, .evaluate = evaluate_range}},
        {"Shape", {.infer = infer_shape_of, .evaluate = evaluate_shape_of}},
        {"Size", {.infer = infer_element_count, .evaluate = evaluate_element_count}},
    };
}

}  // namespace convops::onnx
