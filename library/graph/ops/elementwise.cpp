// Functions of each element: arithmetic, comparisons and activations. Their inputs broadcast.
#include "core/problem/problem_json.hpp"
#include "graph/ir/row_operation.hpp"
#include "graph/ops/operators.hpp"

namespace convops::graph {
namespace {

constexpr Storage kTruthValues{DType::kU8};
constexpr float kHardsigmoidSlope = 1.0F / 6;
constexpr float kHardsigmoidOffset = 0.5F;

template <Function kFunction>
Results read_function(NodeReader& node) {
    return node.add(map_of(kFunction));
}

template <Function kFunction>
Results read_comparison(NodeReader& node) {
    return node.add(map_of(kFunction), {node.input(0), node.input(1)}, kTruthValues);
}

template <Function kFunction>
Results read_mirrored_comparison(NodeReader& node) {
    return node.add(map_of(kFunction), {node.input(1), node.input(0)}, kTruthValues);
}

Results read_select(NodeReader& node) {
    node.require_float_or_int8();
    node.require_float(1);
    node.require_float(2);
    return node.add(map_of(Function::kSelect));
}

Results read_neg(NodeReader& node) {
    return node.add(map_of(Function::kMultiply), {node.input(), node.add_number(-1)});
}

Results read_reciprocal(NodeReader& node) {
    return node.add(map_of(Function::kDivide), {node.add_number(1), node.input()});
}

Results read_activation(NodeReader& node) {
    EpilogueF64 epilogue{.activation = parse_name<Activation>(node.op(), "op")};
    read_activation_values(node.fields, DType::kF32, epilogue);
    require(epilogue.clamp_min <= epilogue.clamp_max, "min ({}) must not pass max ({})",
            epilogue.clamp_min, epilogue.clamp_max);
    return node.add(activation_of(epilogue));
}

Results read_hardsigmoid(NodeReader& node) {
    const float slope = node.fields.real("slope", kHardsigmoidSlope);
    const float offset = node.fields.real("offset", kHardsigmoidOffset);
    if (slope == kHardsigmoidSlope && offset == kHardsigmoidOffset) {
        return node.add(activation_of({.activation = Activation::kHardsigmoid}));
    }
    const ValueId scaled =
        node.add(map_of(Function::kMultiply), {node.input(), node.add_number(slope)});
    const ValueId shifted = node.add(map_of(Function::kAdd), {scaled, node.add_number(offset)});
    return node.add(activation_of({.activation = Activation::kClamp, .clamp_max = 1}), {shifted});
}

Results read_prelu(NodeReader& node) {
    ValueId slopes = node.input(1);
    if (node.fields.find("axis")) {
        const Shape shape = node.shape(1);
        require(shape.size() <= 1, "with an axis, the slopes ({}) must be a list",
                to_string(shape));
        const int64_t axis = node.axis(1);
        if (!shape.empty()) slopes = node.along(slopes, {axis}, node.rank());
    }
    return node.add(map_of(Function::kPrelu), {node.input(), slopes});
}

}  // namespace

OpTable operators::elementwise() {
    return {
        {"abs", {}, 1, 1, read_function<Function::kAbs>},
        {"cos", {}, 1, 1, read_function<Function::kCos>},
        {"erf", {}, 1, 1, read_function<Function::kErf>},
        {"exp", {}, 1, 1, read_function<Function::kExp>},
        {"floor", {}, 1, 1, read_function<Function::kFloor>},
        {"log", {}, 1, 1, read_function<Function::kLog>},
        {"neg", {}, 1, 1, read_neg},
        {"reciprocal", {}, 1, 1, read_reciprocal},
        {"round", {}, 1, 1, read_function<Function::kRound>},
        {"sin", {}, 1, 1, read_function<Function::kSin>},
        {"sqrt", {}, 1, 1, read_function<Function::kSqrt>},

        {"add", {}, 2, 2, read_function<Function::kAdd>},
        {"subtract", {}, 2, 2, read_function<Function::kSubtract>},
        {"multiply", {}, 2, 2, read_function<Function::kMultiply>},
        {"divide", {}, 2, 2, read_function<Function::kDivide>},
        {"power", {}, 2, 2, read_function<Function::kPower>},
        {"minimum", {}, 2, 2, read_function<Function::kMinimum>},
        {"maximum", {}, 2, 2, read_function<Function::kMaximum>},

        {"equal", {}, 2, 2, read_comparison<Function::kEqual>},
        {"not_equal", {}, 2, 2, read_comparison<Function::kNotEqual>},
        {"less", {}, 2, 2, read_comparison<Function::kLess>},
        {"less_equal", {}, 2, 2, read_comparison<Function::kLessEqual>},
        {"greater", {}, 2, 2, read_mirrored_comparison<Function::kLess>},
        {"greater_equal", {}, 2, 2, read_mirrored_comparison<Function::kLessEqual>},
        {"select", {}, 3, 3, read_select, kChecksDtypes},

        {"clamp", {"min", "max"}, 1, 1, read_activation},
        {"elu", {"slope"}, 1, 1, read_activation},
        {"gelu", {}, 1, 1, read_activation},
        {"gelu_tanh", {}, 1, 1, read_activation},
        {"hardsigmoid", {"slope", "offset"}, 1, 1, read_hardsigmoid},
        {"hardswish", {}, 1, 1, read_activation},
        {"leaky_relu", {"slope"}, 1, 1, read_activation},
        {"mish", {}, 1, 1, read_activation},
        {"prelu", {"axis"}, 2, 2, read_prelu},
        {"relu", {}, 1, 1, read_activation},
        {"sigmoid", {}, 1, 1, read_activation},
        {"silu", {}, 1, 1, read_activation},
        {"tanh", {}, 1, 1, read_activation},
    };
}

}  // namespace convops::graph
