// A value as another type holds it.
#include "graph/ir/row_operation.hpp"
#include "graph/ops/operators.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

// Toward zero, and saturating. NaN gives zero.
Register write_whole_number(ProgramBuilder& program, Register x, DType dtype) {
    constexpr float kS32Bound = 0x1p31F;
    const bool is_wide = dtype == DType::kS32;
    const Epilogue bounds{
        .activation = Activation::kClamp,
        .clamp_min = is_wide ? -kS32Bound : static_cast<float>(lowest_code(dtype)),
        .clamp_max = is_wide ? kS32Bound : static_cast<float>(highest_code(dtype))};
    const Register whole = program.activate(bounds, program.map(Function::kTruncate, x));
    const Register is_number = program.map(Function::kEqual, x, x);
    const Register zero = program.constant(0);
    // The sum makes -0 a plain zero, as an integer would.
    return program.add(program.map(Function::kSelect, is_number, whole, zero), zero);
}

// It is no row operation, since merging it with its reader would leave out the rounding.
class CastToFp8 final : public Operation {
public:
    Shape infer(const Inputs& inputs) const override { return inputs.shape(); }
    void lower(StepBuilder& steps) const override { steps.copy(steps.view(), steps.result()); }
};

Results read_cast(NodeReader& node) {
    node.fields.demand("dtype");
    const auto dtype = node.fields.choice<DType>("dtype");
    if (size_of(node.dtype(0)) > size_of(DType::kF32)) node.require_float(0);
    if (is_fp8(dtype)) return node.add(make<CastToFp8>(), {node.input()}, {dtype});
    if (dtype == DType::kF16) return node.add(map_of(Function::kRoundToF16));
    if (dtype == DType::kBF16) return node.add(map_of(Function::kRoundToBf16));
    if (dtype == DType::kF32) {
        return node.add(formula_of([](ProgramBuilder&, Registers x) { return x[0]; }));
    }
    const Storage storage{dtype};
    if (!storage.is_integer()) {
        fail(Status::kUnsupported,
             "dtype ({}) must be f32, f16, bf16, f8_e4m3, f8_e5m2, u8, s8 or s32", name_of(dtype));
    }
    const auto whole_number = [dtype](ProgramBuilder& program, Registers x) {
        return write_whole_number(program, x[0], dtype);
    };
    return node.add(formula_of(whole_number), {node.input()}, storage);
}

}  // namespace

OpTable operators::cast() { return {{"cast", {"dtype"}, 1, 1, read_cast, kChecksDtypes}}; }

}  // namespace convops::graph
