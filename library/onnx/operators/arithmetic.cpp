// Elementwise arithmetic.

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

// Takes all the inputs into one result, from the left.
std::string emit_chain(Translation& t, const std::string& op) {
    if (!t.has_input(1)) return t.emit("identity", {t.operand(0)});
    std::string total = t.emit(op, {t.operand(0), t.operand(1)});
    for (size_t i = 2; t.has_input(i); ++i) total = t.emit(op, {total, t.operand(i)});
    return total;
}

template <OpName kOp>
void variadic(Translation& t) {
    emit_chain(t, kOp.text);
}

template <OpName kOp>
void binary(Translation& t) {
    t.emit(kOp.text, {t.operand(0), t.operand(1)});
}

void mean_of_inputs(Translation& t) {
    t.emit("divide", {emit_chain(t, "add"), static_cast<double>(t.node().inputs.size())});
}

void round_up(Translation& t) { t.emit("neg", {t.emit("floor", {t.emit("neg", {t.operand(0)})})}); }

// The exponent, if it is one number that does not raise the result's rank.
std::optional<double> constant_exponent(const Translation& t) {
    const Reals* reals = std::get_if<Reals>(&t.input(1).elements);
    const Integers* integers = std::get_if<Integers>(&t.input(1).elements);
    if ((!reals && !integers) || t.rank(1) > t.rank(0)) return {};
    if (reals && reals->size() == 1) return reals->front();
    if (integers && integers->size() == 1) return static_cast<double>(integers->front());
    return {};
}

void power(Translation& t) {
    const Attribute x = t.operand(0);
    const std::optional<double> exponent = constant_exponent(t);
    if (exponent == 2) {
        t.emit("multiply", {x, x});
    } else if (exponent) {
        t.emit("power", {x, *exponent});
    } else if (t.input(1).is_floating()) {
        t.emit("power", {x, t.operand(1)});
    } else {
        t.emit("power", {x, t.emit("cast", {t.operand(1)}, {{"dtype", "f32"}})});
    }
}

template <Size::Operation kOperation>
Sizes evaluate_binary(NodeReader& node) {
    Sizes sizes = broadcast_elements(node, 0);
    const Sizes others = broadcast_elements(node, 1);
    for (size_t i = 0; i < sizes.size(); ++i) {
        const std::optional<Size> combined = Size::combine(kOperation, sizes[i], others[i]);
        require(combined.has_value(), "its result is out of range");
        sizes[i] = *combined;
    }
    return sizes;
}

Sizes evaluate_neg(NodeReader& node) {
    Sizes sizes = elements_of(node, 0);
    for (Size& size : sizes) {
        const std::optional<Size> negated = Size::combine(Size::Operation::kSubtract, 0, size);
        require(negated.has_value(), "its result is out of range");
        size = *negated;
    }
    return sizes;
}

template <OpName kOp, Size::Operation kOperation>
Rule binary_rule() {
    return {.infer = infer_broadcast,
            .translate = binary<kOp>,
            .evaluate = evaluate_binary<kOperation>};
}

}  // namespace

Rules arithmetic_rules() {
    using enum Size::Operation;
    return {
        {"Abs", {infer_like_input, emit_unary<"abs">}},
        {"Add", binary_rule<"add", kAdd>()},
        {"Ceil", {infer_like_input, round_up}},
        {"Cos", {infer_like_input, emit_unary<"cos">}},
        {"Div", binary_rule<"divide", kDivide>()},
        {"Erf", {infer_like_input, emit_unary<"erf">}},
        {"Exp", {infer_like_input, emit_unary<"exp">}},
        {"Floor", {infer_like_input, emit_unary<"floor">}},
        {"Log", {infer_like_input, emit_unary<"log">}},
        {"Max", {infer_broadcast, variadic<"maximum">}},
        {"Mean", {infer_broadcast, mean_of_inputs}},
        {"Min", {infer_broadcast, variadic<"minimum">}},
        {"Mul", binary_rule<"multiply", kMultiply>()},
        {"Neg",
         {.infer = infer_like_input, .translate = emit_unary<"neg">, .evaluate = evaluate_neg}},
        {"Pow", {infer_broadcast, power}},
        {"Reciprocal", {infer_like_input, emit_unary<"reciprocal">}},
        {"Round", {infer_like_input, emit_unary<"round">}},
        {"Sin", {infer_like_input, emit_unary<"sin">}},
        {"Sqrt", {infer_like_input, emit_unary<"sqrt">}},
        {"Sub", binary_rule<"subtract", kSubtract>()},
        {"Sum", {infer_broadcast, variadic<"add">}},
    };
}

}  // namespace convops::onnx
