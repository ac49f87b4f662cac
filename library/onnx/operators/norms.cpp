// Normalisation, and softmax.

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

constexpr double kEpsilon = 1e-5;  // ONNX's default

// Before this opset, a softmax was over its axis and all later ones.
constexpr int64_t kSoftmaxRewriteOpset = 13;

// Before this opset, a group norm had one scale for each group.
constexpr int kGroupNormRewriteOpset = 21;

void batch_norm(Translation& t) {
    t.ignore("momentum");
    require(t.integer("training_mode", 0) == 0, "it is in training mode");
    require(t.integer("spatial", 1) == 1, "it has statistics for each pixel");
    t.emit("batch_norm", {t.operand(0), t.operand(1), t.operand(2), t.operand(3), t.operand(4)},
           {{"epsilon", t.real("epsilon", kEpsilon)}});
}

void instance_norm(Translation& t) {
    t.emit("instance_norm", {t.operand(0), t.operand(1), t.operand(2)},
           {{"epsilon", t.real("epsilon", kEpsilon)}});
}

void group_norm(Translation& t) {
    t.ignore("stash_type");  // sums are in f32
    require(t.node().opset >= kGroupNormRewriteOpset, "it has one scale for each group");
    t.emit("group_norm", {t.operand(0), t.operand(1), t.operand(2)},
           {{"groups", t.integer("num_groups", 0)}, {"epsilon", t.real("epsilon", kEpsilon)}});
}

// Whether a scale or a bias is sure to have the shape of the axes from `first` on, and so not to
// broadcast. One that is left out does.
bool has_shape_of_axes(const Translation& t, size_t index, int64_t first) {
    if (!t.has_input(index)) return true;
    const Integers shape = t.shape(index);
    if (std::ssize(shape) != t.rank() - first) return false;
    for (size_t i = 0; i < shape.size(); ++i) {
        if (shape[i] == kOpenSize) return false;
        if (shape[i] == 1 && t.input(0).fixed_size(first + i) != 1) return false;
    }
    return true;
}

template <OpName kOp>
void norm_of_last_axes(Translation& t) {
    t.ignore("stash_type");  // sums are in f32
    const int64_t first = t.axis(-1);
    Attributes keys{{"epsilon", t.real("epsilon", kEpsilon)}};
    if (first != t.rank() - 1) keys["axes"] = axes_from(first, t.rank());
    if (has_shape_of_axes(t, 1, first) && has_shape_of_axes(t, 2, first)) {
        t.emit(kOp.text, {t.operand(0), t.operand(1), t.operand(2)}, keys);
        return;
    }
    const std::string normalised = t.emit(kOp.text, {t.operand(0)}, keys);
    const std::string scaled = t.emit("multiply", {normalised, t.operand(1)});
    if (t.has_input(2)) t.emit("add", {scaled, t.operand(2)});
}

// A row of zeros stays zeros.
void lp_normalization(Translation& t) {
    const int64_t p = t.integer("p", 2);
    require(p == 1 || p == 2, "its p is neither 1 nor 2");
    const std::string norm = t.emit(p == 1 ? "l1_norm" : "l2_norm", {t.operand(0)},
                                    {{"axes", Integers{t.axis(-1)}}, {"keep_dims", true}});
    t.emit("select", {norm, t.emit("divide", {t.operand(0), norm}), 0.0});
}

void softmax(Translation& t) { emit_softmax(t, t.operand(0), false, t.node().opset); }

void log_softmax(Translation& t) { emit_softmax(t, t.operand(0), true, t.node().opset); }

}  // namespace

std::string emit_softmax(Translation& t, const Attribute& x, bool takes_log, int64_t opset) {
    const bool is_old = opset < kSoftmaxRewriteOpset;
    const int64_t axis = t.axis(is_old ? 1 : -1);
    if (!is_old || product_of_sizes(t.shape(), axis + 1, t.rank()) == 1) {
        return t.emit(takes_log ? "log_softmax" : "softmax", {x}, {{"axis", axis}});
    }
    const Attributes keys{{"axes", axes_from(axis, t.rank())}, {"keep_dims", true}};
    const std::string shifted = t.emit("subtract", {x, t.emit("max", {x}, keys)});
    const std::string powers = t.emit("exp", {shifted});
    const std::string total = t.emit("sum", {powers}, keys);
    if (!takes_log) return t.emit("divide", {powers, total});
    return t.emit("subtract", {shifted, t.emit("log", {total})});
}

Rules norm_rules() {
    return {
        {"BatchNormalization", {infer_like_input, batch_norm}},
        {"GroupNormalization", {infer_like_input, group_norm, Work::kRows}},
        {"InstanceNormalization", {infer_like_input, instance_norm, Work::kRows}},
        {"LayerNormalization", {infer_like_input, norm_of_last_axes<"layer_norm">, Work::kRows}},
        {"LogSoftmax", {infer_like_input, log_softmax, Work::kRows}},
        {"LpNormalization", {infer_like_input, lp_normalization, Work::kRows}},
        {"RMSNormalization", {infer_like_input, norm_of_last_axes<"rms_norm">, Work::kRows}},
        {"SimplifiedLayerNormalization",
         {infer_like_input, norm_of_last_axes<"rms_norm">, Work::kRows}},
        {"Softmax", {infer_like_input, softmax, Work::kRows}},
    };
}

}  // namespace convops::onnx
