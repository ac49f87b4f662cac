// Quantize and dequantize, and the operations that passes/quantization.cpp and passes/tables.cpp
// turn them into.
#include "graph/ir/rescale.hpp"
#include "graph/ir/row_operation.hpp"
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

class WrittenRescale final : public CompositeOperation {
public:
    explicit WrittenRescale(const Rescale& rescale) : rescale_(rescale) {}

    // The axis counts only if there are several scales.
    Shape infer(const Inputs& inputs) const override {
        const Shape& x = inputs.shape(Rescale::kX);
        const int64_t axis = rescale_.axis;
        for (const size_t i : {Rescale::kScale, Rescale::kZeroPoint}) {
            if (!inputs.has(i)) continue;
            const Shape& shape = inputs.shape(i);
            const char* what = i == Rescale::kScale ? "the scale" : "the zero point";
            require(shape.size() <= 1, "{} (of shape {}) must be a number or a list", what,
                    to_string(shape));
            if (shape.empty() || shape[0] == 1) continue;
            require(axis >= 0 && axis < std::ssize(x),
                    "axis must be an axis of x, which has rank {}", x.size());
            require(agree(shape[0], x[axis]),
                    "{} has {} values, but needs 1, or one for each position on axis {} ({})", what,
                    shape[0], axis, x[axis]);
        }
        return x;
    }

    // As arithmetic, for any scales and zero points.
    ValueId decompose(NodeBuilder& nodes) const override {
        const ValueId scale = along_axis(nodes, nodes.input(Rescale::kScale));
        const ValueId zero = nodes.has(Rescale::kZeroPoint)
                                 ? along_axis(nodes, nodes.input(Rescale::kZeroPoint))
                                 : nodes.add_number(0);
        const std::vector inputs = {nodes.input(), scale, zero};
        if (!rescale_.quantizes) return nodes.add(formula_of(write_real), inputs);
        const Storage codes = nodes.network().storage(nodes.node().output);
        return nodes.add(conversion(), {nodes.add(formula_of(write_code), inputs)}, codes);
    }

    const Rescale* as_rescale() const override { return &rescale_; }

private:
    static Register write_real(ProgramBuilder& p, Registers inputs) {
        return p.multiply(p.subtract(inputs[Rescale::kX], inputs[Rescale::kZeroPoint]),
                          inputs[Rescale::kScale]);
    }

    // Before it saturates.
    static Register write_code(ProgramBuilder& p, Registers inputs) {
        const Register units = p.divide(inputs[Rescale::kX], inputs[Rescale::kScale]);
        return p.add(p.map(Function::kRound, units), inputs[Rescale::kZeroPoint]);
    }

    // A scale or zero point, shaped to broadcast against x.
    ValueId along_axis(NodeBuilder& nodes, ValueId list) const {
        const Shape shape = nodes.network().shape(list);
        if (shape.empty()) return list;
        if (shape[0] == 1) return nodes.add(squeeze_of({0}), {list});
        return nodes.along(list, {rescale_.axis}, nodes.rank());
    }

    Rescale rescale_;
};

class Conversion final : public Operation {
public:
    Shape infer(const Inputs& inputs) const override { return inputs.shape(); }
    Traits traits() const override { return {.only_converts = true}; }
    void lower(StepBuilder& steps) const override { steps.copy(steps.view(), steps.result()); }
};

class Reinterpretation final : public ViewOperation {
public:
    Shape infer(const Inputs& inputs) const override { return inputs.shape(); }
    Traits traits() const override { return {.is_view = true}; }

    std::vector<TensorView> places_of_inputs(const Inputs& inputs,
                                             const TensorView& result) const override {
        return {result.reinterpreted(inputs.storage().quantization)};
    }

private:
    TensorView strided(const InputViews& inputs) const override {
        const Storage result = inputs.network().storage(inputs.node().output);
        return inputs.view().reinterpreted(result.quantization);
    }
};

class Lookup final : public Operation {
public:
    Shape infer(const Inputs& inputs) const override { return inputs.shape(); }

    void lower(StepBuilder& steps) const override {
        steps.look_up(steps.stored_as(steps.view(), steps.storage()), steps.view(1),
                      steps.result());
    }
};

Results add_rescale(NodeReader& node, DType codes) {
    node.require_float(Rescale::kScale);
    node.read_zero_point(Rescale::kZeroPoint, codes, "the zero point");
    const int64_t axis = node.fields.integer("axis", 1);
    const Rescale rescale{node.op() == "quantize", axis < 0 ? axis + node.rank() : axis};
    bool reads_constants = true;
    for (size_t i = 0; i < node.count(); ++i) {
        reads_constants &= !node.has(i) || node.value(i).is_constant();
    }
    const ValueId result = node.add(make<WrittenRescale>(rescale), node.node().inputs,
                                    rescale.quantizes ? Storage{codes} : Storage{});
    if (reads_constants) node.mark_derived(result);
    return result;
}

Results read_quantize(NodeReader& node) {
    node.require_float(Rescale::kX);
    DType codes = node.fields.choice<DType>("dtype");
    if (codes == DType::kDefault) codes = node.dtype(Rescale::kZeroPoint);
    if (codes == DType::kDefault) codes = DType::kU8;
    if (!is_int8(codes)) fail(Status::kUnsupported, "dtype ({}) must be u8 or s8", name_of(codes));
    return add_rescale(node, codes);
}

Results read_dequantize(NodeReader& node) {
    require(node.value(Rescale::kX).storage.is_integer(), "x ({}) must be u8, s8 or s32",
            node.dtype_name(Rescale::kX));
    return add_rescale(node, node.dtype(Rescale::kX));
}

}  // namespace

OperationPtr conversion() { return make<Conversion>(); }
OperationPtr reinterpretation() { return make<Reinterpretation>(); }
OperationPtr lookup() { return make<Lookup>(); }

OpTable operators::quantize() {
    return {
        {"quantize", {"axis", "dtype"}, 2, 3, read_quantize, kChecksDtypes},
        {"dequantize", {"axis"}, 2, 3, read_dequantize, kChecksDtypes},
    };
}

}  // namespace convops::graph
