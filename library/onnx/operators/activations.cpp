// Activation functions.

#include <limits>

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

// ONNX's defaults.
constexpr double kHardSigmoidSlope = 0.2;
constexpr double kHardSigmoidOffset = 0.5;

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

void prelu(Translation& t) { t.emit("prelu", {t.operand(0), t.operand(1)}); }

void elu(Translation& t) { t.emit("elu", {t.operand(0)}, {{"slope", t.real("alpha", 1)}}); }

void hard_sigmoid(Translation& t) {
    t.emit("hardsigmoid", {t.operand(0)},
           {{"slope", t.real("alpha", kHardSigmoidSlope)},
            {"offset", t.real("beta", kHardSigmoidOffset)}});
}

void gelu(Translation& t) {
    t.emit(t.text("approximate", "none") == "tanh" ? "gelu_tanh" : "gelu", {t.operand(0)});
}

void swish(Translation& t) {
    const double alpha = t.real("alpha", 1);
    const Attribute x = t.operand(0);
    if (alpha == 1) {
        t.emit("silu", {x});
        return;
    }
    const std::string gate = t.emit("sigmoid", {t.emit("multiply", {x, alpha})});
    t.emit("multiply", {x, gate});
}

// max(x, 0) + log(1 + u), where u = exp(-|x|). The sum 1 + u drops the low bits of u, and the
// factor u / ((1 + u) - 1) puts them back, so the result is accurate however small it is.
void softplus(Translation& t) {
    const Attribute x = t.operand(0);
    const std::string u = t.emit("exp", {t.emit("neg", {t.emit("abs", {x})})});
    const std::string sum = t.emit("add", {u, 1.0});
    const std::string kept = t.emit("subtract", {sum, 1.0});
    const std::string logarithm = t.emit("log", {sum});
    const std::string corrected = t.emit("multiply", {logarithm, t.emit("divide", {u, kept})});
    const std::string tail = t.emit("select", {kept, corrected, u});
    t.emit("add", {t.emit("maximum", {x, 0.0}), tail});
}

}  // namespace

Rules activation_rules() {
    return {
        {"Clip", {infer_like_input, clip}},
        {"Elu", {infer_like_input, elu}},
        {"Gelu", {infer_like_input, gelu}},
        {"HardSigmoid", {infer_like_input, hard_sigmoid}},
        {"HardSwish", {infer_like_input, emit_unary<"hardswish">}},
        {"LeakyRelu", {infer_like_input, leaky_relu}},
        {"Mish", {infer_like_input, emit_unary<"mish">}},
        {"PRelu", {infer_broadcast, prelu}},
        {"Relu", {infer_like_input, emit_unary<"relu">}},
        {"Sigmoid", {infer_like_input, emit_unary<"sigmoid">}},
        {"Softplus", {infer_like_input, softplus}},
        {"Swish", {infer_like_input, swish}},
        {"Tanh", {infer_like_input, emit_unary<"tanh">}},
        {"com.microsoft.Gelu", {infer_like_input, emit_unary<"gelu">}},
    };
}

}  // namespace convops::onnx
