// Operators that give all the elements of a tensor another shape or order.

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

Sizes same_elements(NodeReader& node) { return elements_of(node, 0); }

// For each axis of the result, that of the input.
Integers permutation(NodeReader& node) {
    Integers axes = node.find<Integers>("perm").value_or(Integers{});
    if (axes.empty()) {
        axes = axes_from(0, node.rank());
        std::ranges::reverse(axes);
    }
    require(std::ssize(axes) == node.rank(), "it does not name each axis");
    for (int64_t& axis : axes) axis = resolve_axis(axis, node.rank());
    return axes;
}

Integers permuted(NodeReader& node, const Integers& values) {
    Integers result = permutation(node);
    for (int64_t& axis : result) axis = values[axis];
    return result;
}

void infer_transpose(Inference& in) {
    in.share_rank({0});
    if (const std::optional<Integers> axes = in.find<Integers>("perm"); axes && !axes->empty()) {
        in.set_rank(std::ssize(*axes));
    }
    in.set_shape(permuted(in, in.shape()));
}

void transpose(Translation& t) { t.emit("transpose", {t.operand(0)}, {{"axes", permutation(t)}}); }

Sizes evaluate_transpose(NodeReader& node) {
    const Sizes source = elements_of(node, 0);
    return strided_elements(node, source, 0, permuted(node, strides_of(node.shape())));
}

void infer_reshape(Inference& in) {
    if (in.has_input(1) && in.input(1).fixed_size(0) != kOpenSize) {
        in.set_rank(in.input(1).fixed_size(0));
    }
    const Sizes target = in.sizes("shape", 1);
    const bool zero_copies = in.integer("allowzero", 0) == 0;
    const Tensor& x = in.input(0);
    Integers shape = fixed_or_open(target);
    // A size that is copied has no bearing on the one that takes the rest, and may be open.
    Integers given = shape;
    Integers available = x.shape ? in.shape() : Integers{kOpenSize};
    for (size_t i = 0; i < target.size(); ++i) {
        const bool copies = (zero_copies && target[i] == 0) || target[i] == Size::of(x.name, i);
        if (copies) shape[i] = x.fixed_size(i);
        if (copies || target[i] == -1) given[i] = 1;
        if (copies && x.shape && i < available.size()) available[i] = 1;
    }
    const int64_t taken = product_of_sizes(given, 0, std::ssize(given));
    const int64_t total = product_of_sizes(available, 0, std::ssize(available));
    const auto rest = std::ranges::find(target, Size(-1));
    if (rest != target.end() && taken > 0 && total > 0 && std::ranges::count(shape, 0) == 0) {
        shape[rest - target.begin()] = total / taken;
    }
    in.set_shape(shape);
}

void reshape(Translation& t) {
    const Sizes shape = t.sizes("shape", 1);
    Attributes keys{{"shape", to_attribute(shape)}};
    const auto may_be_zero = [](const Size& size) { return size.number().value_or(0) == 0; };
    if (t.integer("allowzero", 0) != 0 && std::ranges::any_of(shape, may_be_zero)) {
        keys["allow_zero"] = true;
    }
    if (!emit_reshaped_gemm(t)) t.emit("reshape", {t.operand(0)}, keys);
}

void infer_flatten(Inference& in) {
    in.set_rank(2);
    const int64_t axis = in.integer("axis", 1) == in.rank() ? in.rank() : in.axis(1);
    in.set_shape(
        {product_of_sizes(in.shape(), 0, axis), product_of_sizes(in.shape(), axis, in.rank())});
}

void flatten(Translation& t) {
    t.emit("flatten", {t.operand(0)}, {{"axis", t.integer("axis", 1)}});
}

// In order, and none negative.
Integers sorted_axes(const Integers& given, int64_t rank) {
    std::set<int64_t> axes;
    for (const int64_t axis : given) axes.insert(resolve_axis(axis, rank));
    return {axes.begin(), axes.end()};
}

Integers squeezed_axes(NodeReader& node) {
    Integers axes = node.integers("axes", 1);
    if (!axes.empty()) return sorted_axes(axes, node.rank());
    require(node.input(0).has_fixed_sizes(), "it names no axes, and a size is open");
    // ONNX's inference takes an empty list to mean no axis, and ONNX Runtime to mean all.
    require(!node.has_input(1), "its list of axes is empty");
    for (int64_t axis = 0; axis < node.rank(); ++axis) {
        if (node.input(0).fixed_size(axis) == 1) axes.push_back(axis);
    }
    return axes;
}

void infer_squeeze(Inference& in) {
    Integers shape = in.shape();
    const Integers axes = squeezed_axes(in);
    for (size_t i = axes.size(); i-- > 0;) shape.erase(shape.begin() + axes[i]);
    in.set_shape(shape);
}

void squeeze(Translation& t) {
    const Integers axes = squeezed_axes(t);
    if (axes.empty()) return emit_unary<"identity">(t);
    t.emit("squeeze", {t.operand(0)}, {{"axes", axes}});
}

void infer_unsqueeze(Inference& in) {
    Integers shape = in.shape();
    const Integers given = in.integers("axes", 1);
    const Integers axes = sorted_axes(given, in.rank() + std::ssize(given));
    require(axes.size() == given.size(), "it names an axis twice");
    for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
    in.set_shape(shape);
}

void unsqueeze(Translation& t) {
    const Integers axes = t.integers("axes", 1);
    require(!axes.empty(), "it names no axes");
    t.emit("unsqueeze", {t.operand(0)}, {{"axes", axes}});
}

void infer_expand(Inference& in) {
    const int64_t length = in.input(1).fixed_size(0);
    require(length != kOpenSize, "the length of its shape is open");
    in.set_rank(std::max(in.rank(), length));
    in.set_shape(broadcast_shapes(in.shape(), fixed_or_open(in.sizes("shape", 1))));
}

void expand(Translation& t) {
    t.emit("expand", {t.operand(0)}, {{"shape", to_attribute(t.sizes("shape", 1))}});
}

Sizes evaluate_expand(NodeReader& node) { return broadcast_elements(node, 0); }

// Between channels and pixels, in square blocks.
template <bool kToSpace>
void infer_blocks(Inference& in) {
    in.set_rank(4);
    const int64_t block = in.integer("blocksize", 0);
    const int64_t area = multiply_sizes(block, block);
    require(area > 0 && in.rank() == 4, "it has no block, or its input is no image");
    const auto divided = [](int64_t size, int64_t by) { return size < 0 ? kOpenSize : size / by; };
    Integers shape = in.shape();
    shape[1] = kToSpace ? divided(shape[1], area) : multiply_sizes(shape[1], area);
    for (const int64_t axis : {2, 3}) {
        shape[axis] = kToSpace ? multiply_sizes(shape[axis], block) : divided(shape[axis], block);
    }
    in.set_shape(shape);
}

template <OpName kOp>
void move_blocks(Translation& t) {
    const std::string mode = t.text("mode", "DCR");
    require(mode == "DCR" || mode == "CRD", "its mode is neither DCR nor CRD");
    t.emit(kOp.text, {t.operand(0)},
           {{"block", t.integer("blocksize", 0)},
            {"order", mode == "CRD" ? "channels_first" : "channels_last"}});
}

}  // namespace

Rules shape_rules() {
    using enum Work;
    constexpr Results kBytes = Results::kFloatsOrBytes;
    return {
        {"DepthToSpace", {infer_blocks<true>, move_blocks<"depth_to_space">, kMove, kBytes}},
        {"Expand", {infer_expand, expand, kMove, kBytes, evaluate_expand}},
        {"Flatten", {infer_flatten, flatten, kView, kBytes, same_elements}},
        {"Identity", {infer_like_input, emit_unary<"identity">, kView, kBytes, same_elements}},
        {"Reshape", {infer_reshape, reshape, kView, kBytes, same_elements}},
        {"SpaceToDepth", {infer_blocks<false>, move_blocks<"space_to_depth">, kMove, kBytes}},
        {"Squeeze", {infer_squeeze, squeeze, kView, kBytes, same_elements}},
        {"Transpose", {infer_transpose, transpose, kMove, kBytes, evaluate_transpose}},
        {"Unsqueeze", {infer_unsqueeze, unsqueeze, kView, kBytes, same_elements}},
    };
}

}  // namespace convops::onnx
