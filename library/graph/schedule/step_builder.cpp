#include "graph/schedule/step_builder.hpp"

#include "core/problem/shape.hpp"
#include "graph/ir/code_table.hpp"
#include "graph/ir/program_builder.hpp"
#include "graph/schedule/step_problems.hpp"

namespace convops::graph {

void StepBuilder::add_rows(const RowStep& step, std::vector<TensorView> operands) {
    const auto results =
        std::ranges::count(step.program, Instruction::Kind::kStore, &Instruction::kind);
    const size_t overwritable = results == 1 && operands.size() > 1 ? 1 : 0;
    schedule_.steps.push_back({&node(), step, std::move(operands), overwritable});
}

void StepBuilder::add_layer(LayerStep step, std::vector<TensorView> operands) {
    describe_operands(operands, step);
    resolve_shape(step.desc);
    schedule_.steps.push_back({&node(), std::move(step), std::move(operands), 1 + kLayerAddend});
}

void StepBuilder::add_resampling(const ResampleStep& step, const TensorView& x,
                                 const TensorView& result) {
    schedule_.steps.push_back({&node(), step, {result, x}});
}

void StepBuilder::look_up(const TensorView& x, const TensorView& table, const TensorView& result) {
    schedule_.steps.push_back({&node(), LookupStep{}, {result, x, table}, 1});
}

void StepBuilder::fill(float value, const TensorView& to) {
    if (to.size() == 0) return;
    ProgramBuilder program;
    program.store(0, program.constant(value));
    add_rows({"copy", *program.finish(), to.dims}, {to});
}

void StepBuilder::copy(const TensorView& from, const TensorView& to) {
    if (from == to || to.size() == 0) return;
    if (from.dtype == DType::kF64) {
        fail(Status::kUnsupported, "{}: it needs a copy of a tensor of f64, which no step makes",
             node().label());
    }
    if (is_int8(from.dtype) && is_int8(to.dtype) && from.storage() != to.storage()) {
        const auto table =
            std::make_shared<RawConstant>(to_table(reals_of_codes(from.storage()), to.storage()));
        return look_up(from, schedule_.add_constant({}, to.dtype, table), to);
    }
    ProgramBuilder program;
    program.store(0, program.load(1));
    add_rows({"copy", *program.finish(), to.dims}, {to, from});
}

void StepBuilder::copy_in_order(const TensorView& from, const TensorView& to) {
    if (const std::optional<TensorView> source = from.reshaped(to.dims)) return copy(*source, to);
    if (const std::optional<TensorView> target = to.reshaped(from.dims)) return copy(from, *target);
    copy(reshaped(from, to.dims, to.storage()), to);
}

TensorView StepBuilder::stored_as(const TensorView& view, const Storage& storage) {
    if (view.buffer < 0 || view.storage() == storage) return view;
    const TensorView copied = allocate(view.dims, view.order(), storage);
    copy(view, copied);
    return copied;
}

TensorView StepBuilder::reshaped(const TensorView& view, const Shape& shape,
                                 const Storage& storage) {
    const std::optional<TensorView> same = view.reshaped(shape);
    if (same && view.storage() == storage) return *same;
    const TensorView copied = allocate(shape, row_major(shape.size()), storage);
    copy(view, *copied.reshaped(view.dims));
    return copied;
}

}  // namespace convops::graph
