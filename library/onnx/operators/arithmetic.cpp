// Elementwise operators and normalisation.

#include <limits>

#include "onnx/operators/operators.hpp"

namespace convops::onnx {
namespace {

// ONNX's defaults.
constexpr double kEpsilon = 1e-5;
constexpr double kHardSigmoidSlope = 0.2;
constexpr double kHardSigmoidOffset = 0.5;

void unary(Translation& t, const std::string& op) { t.emit(op, {t.operand(0)}); }

void binary(Translation& t, const std::string& op) { t.emit(op, {t.operand(0), t.operand(1)}); }

void divide(Translation& t) {
    if (!emit_spelled_layer_norm(t)) binary(t, "divide");
}

void sum(Translation& t) {
    if (!t.has_input(1)) return unary(t, "identity");
    Attribute total = t.operand(0);
    for (size_t i = 1; t.has_input(i); ++i) total = t.emit("add", {total, t.operand(i)});
}

void power(Translation& t) {
    const Attribute& exponent = t.input(1).elements;
    const bool squares = exponent == Attribute{Reals{2}} || exponent == Attribute{Integers{2}};
    require(squares && t.rank(1) <= t.rank(0), "its exponent is not the constant 2");
    t.emit("multiply", {t.operand(0), t.operand(0)});
}

void clip(Translation& t) {
    constexpr double kLargest = std::numeric_limits<float>::max();  // so an infinity is clipped
    const double low = t.scalar("min", 1).value_or(-kLargest);
    const double high = t.scalar("max", 2).value_or(kLargest);
    require(low <= high, "its bounds are not in order");
    t.emit("clamp", {t.operand(0)}, {{"min", low}, {"max", high}});
}

void leaky_relu(Translation& t) {
    t.emit("leaky_relu", {t.operand(0)}, {{"slope", t.real("alpha", kLeakyReluSlope)}});
}

void elu(Translation& t) { t.emit("elu", {t.operand(0)}, {{"slope", t.real("alpha", 1)}}); }

void hard_sigmoid(Translation& t) {
    t.emit("hardsigmoid", {t.operand(0)},
           {{"slope", t.real("alpha", kHardSigmoidSlope)},
            {"offset", t.real("beta", kHardSigmoidOffset)}});
}

void gelu(Translation& t) {
    unary(t, t.text("approximate", "none") == "tanh" ? "gelu_tanh" : "gelu");
}

void swish(Translation& t) {
    require(t.real("alpha", 1) == 1, "its alpha is not 1");
    unary(t, "silu");
}

void batch_norm(Translation& t) {
    t.ignore("momentum");
    require(t.integer("training_mode", 0) == 0, "it is in training mode");
    require(t.integer("spatial", 1) == 1, "it has statistics for each pixel");
    t.emit("batch_norm", {t.operand(0), t.operand(1), t.operand(2), t.operand(3), t.operand(4)},
           {{"epsilon", t.real("epsilon", kEpsilon)}});
}

void layer_norm(Translation& t) {
    t.ignore("stash_type");  // sums are in f32
    const int64_t axis = t.integer("axis", -1);
    require(axis == -1 || axis == t.rank() - 1, "it normalises more than one axis");
    const Attributes keys{{"epsilon", t.real("epsilon", kEpsilon)}};
    const auto has_one_value = [&](size_t index) {
        return t.has_input(index) && t.input(index).shape == Integers{1};
    };
    if (!has_one_value(1) && !has_one_value(2)) {
        t.emit("layer_norm", {t.operand(0), t.operand(1), t.operand(2)}, keys);
        return;
    }
    // One value serves an axis of any size, so these broadcast.
    const std::string normalised = t.emit("layer_norm", {t.operand(0)}, keys);
    const std::string scaled = t.emit("multiply", {normalised, t.operand(1)});
    if (t.has_input(2)) t.emit("add", {scaled, t.operand(2)});
}

}  // namespace

Translators arithmetic_translators() {
    return {
        {"Add", [](Translation& t) { binary(t, "add"); }},
        {"BatchNormalization", batch_norm},
        {"Clip", clip},
        {"Div", divide},
        {"Elu", elu},
        {"Erf", [](Translation& t) { unary(t, "erf"); }},
        {"Gelu", gelu},
        {"HardSigmoid", hard_sigmoid},
        {"HardSwish", [](Translation& t) { unary(t, "hardswish"); }},
        {"Identity", [](Translation& t) { unary(t, "identity"); }},
        {"LayerNormalization", layer_norm},
        {"LeakyRelu", leaky_relu},
        {"Mish", [](Translation& t) { unary(t, "mish"); }},
        {"Mul", [](Translation& t) { binary(t, "multiply"); }},
        {"PRelu", [](Translation& t) { binary(t, "prelu"); }},
        {"Pow", power},
        {"Relu", [](Translation& t) { unary(t, "relu"); }},
        {"Sigmoid", [](Translation& t) { unary(t, "sigmoid"); }},
        {"Sqrt", [](Translation& t) { unary(t, "sqrt"); }},
        {"Sub", [](Translation& t) { binary(t, "subtract"); }},
        {"Sum", sum},
        {"Swish", swish},
        {"Tanh", [](Translation& t) { unary(t, "tanh"); }},
    };
}

}  // namespace convops::onnx
