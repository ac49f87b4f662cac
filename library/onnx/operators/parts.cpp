// Operators that join tensors, pad them, or part them.

#include <numeric>
#include <utility>

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

void infer_joined_inputs(Inference& in) {
    std::vector<size_t> parts(in.node().inputs.size());
    std::iota(parts.begin(), parts.end(), 0);
    infer_concat(in, parts);
}

void concat(Translation& t) {
    std::vector<Attribute> parts;
    for (size_t i = 0; t.has_input(i); ++i) parts.push_back(t.operand(i));
    t.emit("concat", parts, {{"axis", t.integer("axis", 1)}});
}

Sizes evaluate_concat(NodeReader& node) {
    const int64_t rows = product_of_sizes(node.shape(), 0, node.axis(1));
    require(rows == 1, "it joins along an inner axis");
    Sizes sizes;
    for (size_t i = 0; node.has_input(i) && std::ssize(sizes) <= kMaxParameterElements; ++i) {
        std::ranges::move(elements_of(node, i), std::back_inserter(sizes));
    }
    return sizes;
}

void infer_split(Inference& in) {
    in.share_rank({0});
    const int64_t parts = std::ssize(in.node().outputs);
    Integers shape = in.shape();
    const int64_t axis = in.axis(0);
    const int64_t total = std::exchange(shape[axis], kOpenSize);
    for (int64_t i = 0; i < parts; ++i) in.set_shape(shape, i);

    Integers sizes = in.integers("split", 1);
    if (sizes.empty() && total != kOpenSize && parts > 0) {
        sizes.assign(parts, (total + parts - 1) / parts);
        sizes.back() = total - (parts - 1) * sizes.back();
    }
    require(std::ssize(sizes) == parts, "it does not have one size for each part");
    for (int64_t i = 0; i < parts; ++i) {
        shape[axis] = sizes[i];
        in.set_shape(shape, i);
    }
}

void split(Translation& t) {
    t.ignore("num_outputs");
    Attributes keys{{"axis", t.integer("axis", 0)}};
    if (const Integers sizes = t.integers("split", 1); !sizes.empty()) keys["sizes"] = sizes;
    t.emit("split", {t.operand(0)}, keys);
}

// For every axis: before it, and after it.
std::pair<Sizes, Sizes> padding(NodeReader& node) {
    const Sizes pads = node.sizes("pads", 1);
    const Integers axes = node.integers("axes", 3);
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    const Sizes zeros(node.rank());
    return {for_every_axis(Sizes(pads.begin(), middle), axes, zeros),
            for_every_axis(Sizes(middle, pads.end()), axes, zeros)};
}

void infer_pad(Inference& in) {
    in.share_rank({0});
    const auto [before, after] = padding(in);
    Sizes shape;
    for (size_t i = 0; i < before.size(); ++i) {
        std::optional<Size> size = Size::combine(Size::Operation::kAdd, before[i], after[i]);
        if (size) size = Size::combine(Size::Operation::kAdd, in.input(0).size_of(i), *size);
        shape.push_back(size.value_or(kOpenSize));
    }
    in.set_shape(fixed_or_open(shape));
}

void pad(Translation& t) {
    const std::string mode = t.text("mode", "constant");
    const double value = t.scalar("value", 2).value_or(0);
    const auto [before, after] = padding(t);
    require(mode == "constant" || (std::ranges::none_of(before, &Size::may_be_negative) &&
                                   std::ranges::none_of(after, &Size::may_be_negative)),
            "it may crop, in a mode other than constant");
    t.emit("pad", {t.operand(0)},
           {{"pad", to_attribute(before)},
            {"pad_end", to_attribute(after)},
            {"mode", mode},
            {"value", mode == "constant" ? value : 0}});
}

}  // namespace

void infer_concat(Inference& in, const std::vector<size_t>& parts) {
    in.share_rank(parts);
    require(!parts.empty(), "it has no parts");
    const int64_t rank = in.rank(parts[0]);
    const int64_t joined = resolve_axis(in.integer("axis", 1), rank);
    Integers shape(rank, kOpenSize);
    shape[joined] = 0;
    for (const size_t part : parts) {
        const int64_t length = in.input(part).fixed_size(joined);
        shape[joined] = add_sizes(shape[joined], length);
        // A part that is empty along the axis need not match in the other sizes.
        for (int64_t axis = 0; length > 0 && axis < rank; ++axis) {
            if (axis != joined && shape[axis] == kOpenSize) {
                shape[axis] = in.input(part).fixed_size(axis);
            }
        }
    }
    in.set_shape(shape);
}

Rules part_rules() {
    constexpr Results kBytes = Results::kFloatsOrBytes;
    return {
        {"Concat", {infer_joined_inputs, concat, Work::kMove, kBytes, evaluate_concat}},
        {"Pad", {infer_pad, pad, Work::kMove, kBytes}},
        {"Split", {infer_split, split, Work::kMove, kBytes}},
    };
}

}  // namespace convops::onnx
