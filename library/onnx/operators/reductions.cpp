// Reductions over some axes.

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

// Each once, in order, and none negative.
Integers reduced_axes(NodeReader& node) {
    const Integers given = node.integers("axes", 1);
    const bool no_axes_means_none = node.integer("noop_with_empty_axes", 0) != 0;
    if (given.empty() && !no_axes_means_none) return axes_from(0, node.rank());
    std::set<int64_t> axes;
    for (const int64_t axis : given) axes.insert(resolve_axis(axis, node.rank()));
    return {axes.begin(), axes.end()};
}

bool keeps_dims(NodeReader& node) { return node.integer("keepdims", 1) != 0; }

void infer_reduction(Inference& in) {
    if (keeps_dims(in)) in.share_rank({0});
    const Integers axes = reduced_axes(in);
    Integers shape;
    for (int64_t axis = 0; axis < in.rank(); ++axis) {
        const bool is_reduced = std::ranges::binary_search(axes, axis);
        if (!is_reduced) shape.push_back(in.input(0).fixed_size(axis));
        if (is_reduced && keeps_dims(in)) shape.push_back(1);
    }
    in.set_shape(shape);
}

void emit_reduction(Translation& t, const std::string& op, const Attribute& x,
                    Attributes keys = {}) {
    const Integers axes = reduced_axes(t);
    keys["axes"] = axes;
    keys["keep_dims"] = keeps_dims(t);
    if (axes.empty()) {
        t.emit("identity", {x});
    } else {
        t.emit(op, {x}, keys);
    }
}

template <OpName kOp>
void reduce(Translation& t) {
    emit_reduction(t, kOp.text, t.operand(0));
}

void reduce_mean(Translation& t) { emit_reduction(t, "mean", t.operand(0), {{"if_empty", 0.0}}); }

// Some releases of ONNX Runtime then copy the input, and others square it or take its magnitude.
void require_an_axis(Translation& t) { require(!reduced_axes(t).empty(), "it reduces no axis"); }

template <OpName kOp>
void reduce_to_norm(Translation& t) {
    require_an_axis(t);
    reduce<kOp>(t);
}

void reduce_sum_square(Translation& t) {
    require_an_axis(t);
    emit_reduction(t, "sum", t.emit("multiply", {t.operand(0), t.operand(0)}));
}

void infer_position(Inference& in) {
    in.set_type(ElementType::kInt64);
    Integers shape = in.shape();
    const int64_t axis = in.axis(0);
    shape[axis] = 1;
    if (!keeps_dims(in)) shape.erase(shape.begin() + axis);
    in.set_shape(shape);
}

}  // namespace

Rules reduction_rules() {
    return {
        {"ArgMax", {infer_position}},
        {"ArgMin", {infer_position}},
        {"ReduceL1", {infer_reduction, reduce_to_norm<"l1_norm">, Work::kRows}},
        {"ReduceL2", {infer_reduction, reduce_to_norm<"l2_norm">, Work::kRows}},
        {"ReduceLogSum", {infer_reduction}},
        {"ReduceLogSumExp", {infer_reduction}},
        {"ReduceMax", {infer_reduction, reduce<"max">, Work::kRows}},
        {"ReduceMean", {infer_reduction, reduce_mean, Work::kRows}},
        {"ReduceMin", {infer_reduction, reduce<"min">, Work::kRows}},
        {"ReduceProd", {infer_reduction}},
        {"ReduceSum", {infer_reduction, reduce<"sum">, Work::kRows}},
        {"ReduceSumSquare", {infer_reduction, reduce_sum_square, Work::kRows}},
    };
}

}  // namespace convops::onnx
