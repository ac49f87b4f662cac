// Comparisons, operators on bools, and casts. A graph holds a bool as a u8 that is 0 or 1.

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

void infer_bools(Inference& in) {
    in.set_type(ElementType::kBool);
    infer_broadcast(in);
}

// f32 holds every byte, but not every s32.
Attribute float_operand(Translation& t, size_t index) {
    if (t.input(index).is_floating()) return t.operand(index);
    require(t.input(index).is_byte(), "it works on integers");
    return t.emit("cast", {t.operand(index)}, {{"dtype", "f32"}});
}

template <OpName kOp>
void compare(Translation& t) {
    t.emit(kOp.text, {float_operand(t, 0), float_operand(t, 1)});
}

void is_nan(Translation& t) { t.emit("not_equal", {t.operand(0), t.operand(0)}); }

void logical_not(Translation& t) { t.emit("equal", {float_operand(t, 0), 0.0}); }

template <OpName kOp>
void combine_bools(Translation& t) {
    t.emit("not_equal", {t.emit(kOp.text, {float_operand(t, 0), float_operand(t, 1)}), 0.0});
}

// Exporters compare a shape with -1, which no size equals.
Sizes evaluate_equal(NodeReader& node) {
    Sizes sizes = broadcast_elements(node, 0);
    const Sizes others = broadcast_elements(node, 1);
    const auto is_below = [](const Size& a, const Size& b) {
        return a.number() && *a.number() < 0 && !b.may_be_negative();
    };
    for (size_t i = 0; i < sizes.size(); ++i) {
        const Size& a = sizes[i];
        const Size& b = others[i];
        require(a == b || (a.number() && b.number()) || is_below(a, b) || is_below(b, a),
                "it depends on the sizes of a run");
        sizes[i] = a == b ? 1 : 0;
    }
    return sizes;
}

void infer_where(Inference& in) {
    in.set_type(in.input(1).type);
    infer_broadcast(in);
}

void where(Translation& t) { t.emit("select", {t.operand(0), t.operand(1), t.operand(2)}); }

Sizes evaluate_where(NodeReader& node) {
    const Sizes conditions = broadcast_elements(node, 0);
    const Sizes if_true = broadcast_elements(node, 1);
    Sizes sizes = broadcast_elements(node, 2);
    for (size_t i = 0; i < sizes.size(); ++i) {
        require(conditions[i].number().has_value(), "it depends on the sizes of a run");
        if (conditions[i].number() != 0) sizes[i] = if_true[i];
    }
    return sizes;
}

void infer_cast(Inference& in) {
    in.set_type(static_cast<ElementType>(in.integer("to", 0)));
    infer_like_input(in);
}

// Such is the size of a head, whose root scales the scores of attention.
void cast_known_integers(Translation& t, const Integers& numbers) {
    require(t.result().is_floating(), "it works on integers");
    const std::string list = t.emit("cast", {Reals(numbers.begin(), numbers.end())},
                                    {{"dtype", dtype_name(t.result().dtype)}});
    t.emit("reshape", {list}, {{"shape", t.shape()}});
}

void cast(Translation& t) {
    t.ignore("to");          // the result has it too
    t.ignore("saturate");    // of 8-bit floats
    t.ignore("round_mode");  // likewise
    const Tensor& from = t.input(0);
    const Tensor& to = t.result();
    require(from.dtype != CONVOPS_DTYPE_DEFAULT && from.dtype != CONVOPS_F64,
            "convops lacks the type of its input");
    const Integers* numbers = std::get_if<Integers>(&from.elements);
    if (numbers && !numbers->empty() && (from.is_evaluated || from.dtype == CONVOPS_I64)) {
        cast_known_integers(t, *numbers);
    } else if (to.type == ElementType::kBool) {
        t.emit("not_equal", {float_operand(t, 0), 0.0});
    } else {
        // Between integers ONNX wraps, and a graph saturates.
        const bool widens = from.type == ElementType::kBool ||
                            (from.is_byte() && (to.dtype == CONVOPS_S32 || to.dtype == from.dtype));
        require(from.is_floating() || to.is_floating() || widens, "it works on integers");
        t.emit("cast", {t.operand(0)}, {{"dtype", dtype_name(to.dtype)}});
    }
}

Sizes evaluate_cast(NodeReader& node) { return elements_of(node, 0); }

Rule bool_rule(void (*translate)(Translation&), Sizes (*evaluate)(NodeReader&) = nullptr) {
    return {infer_bools, translate, Work::kElementwise, Results::kFloatsOrBytes, evaluate};
}

}  // namespace

Rules logic_rules() {
    return {
        {"And", bool_rule(combine_bools<"multiply">)},
        {"Cast", {infer_cast, cast, Work::kElementwise, Results::kAny, evaluate_cast}},
        {"Equal", bool_rule(compare<"equal">, evaluate_equal)},
        {"Greater", bool_rule(compare<"greater">)},
        {"GreaterOrEqual", bool_rule(compare<"greater_equal">)},
        {"IsNaN", bool_rule(is_nan)},
        {"Less", bool_rule(compare<"less">)},
        {"LessOrEqual", bool_rule(compare<"less_equal">)},
        {"Not", bool_rule(logical_not)},
        {"Or", bool_rule(combine_bools<"add">)},
        {"Where", {.infer = infer_where, .translate = where, .evaluate = evaluate_where}},
        {"Xor", bool_rule(compare<"not_equal">)},
    };
}

}  // namespace convops::onnx
