// Sums, means, extremes and norms over any axes.
#include <limits>

#include "graph/ir/row_operation.hpp"
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

using RowFormula = Register(ProgramBuilder& p, Register x);

// It keeps its axes, with a size of 1.
class Reduce final : public RowOperation {
public:
    Reduce(const Shape& axes, RowFormula* formula, float if_empty)
        : RowOperation({.axes = axes, .are_collapsed = true, .kernel_name = "reduce"}),
          formula_(formula),
          if_empty_(if_empty) {}

    Register write(ProgramBuilder& p, Registers inputs) const override {
        return formula_(p, inputs[0]);
    }

    void lower(StepBuilder& steps) const override {
        if (element_count(steps.shape()) == 0) return steps.fill(if_empty_, steps.result());
        RowOperation::lower(steps);
    }

private:
    RowFormula* formula_;
    float if_empty_;
};

template <Reduction kReduction>
Register write_reduction(ProgramBuilder& p, Register x) {
    return p.reduce(kReduction, x);
}

Register write_l1_norm(ProgramBuilder& p, Register x) {
    return p.reduce(Reduction::kSum, p.map(Function::kAbs, x));
}

Register write_l2_norm(ProgramBuilder& p, Register x) {
    return p.map(Function::kSqrt, p.reduce(Reduction::kSum, p.multiply(x, x)));
}

Results add_reduction(NodeReader& node, RowFormula* formula, float if_empty) {
    const Shape axes = node.sorted_axes();
    require(!axes.empty(), "axes must name at least one axis");
    const ValueId kept = node.add(make<Reduce>(axes, formula, if_empty));
    return node.fields.flag("keep_dims") ? kept : node.add(squeeze_of(axes), {kept});
}

template <RowFormula* kFormula>
Results read_sum(NodeReader& node) {
    return add_reduction(node, kFormula, 0);
}

Results read_mean(NodeReader& node) {
    const float if_empty = node.fields.real("if_empty", std::numeric_limits<float>::quiet_NaN());
    return add_reduction(node, write_reduction<Reduction::kMean>, if_empty);
}

Results read_max(NodeReader& node) {
    return add_reduction(node, write_reduction<Reduction::kMax>, -kInfinity);
}

Results read_min(NodeReader& node) {
    return add_reduction(node, write_reduction<Reduction::kMin>, kInfinity);
}

}  // namespace

OpTable operators::reduce() {
    return {
        {"sum", {"axes", "keep_dims"}, 1, 1, read_sum<write_reduction<Reduction::kSum>>},
        {"l1_norm", {"axes", "keep_dims"}, 1, 1, read_sum<write_l1_norm>},
        {"l2_norm", {"axes", "keep_dims"}, 1, 1, read_sum<write_l2_norm>},
        {"mean", {"axes", "keep_dims", "if_empty"}, 1, 1, read_mean},
        {"max", {"axes", "keep_dims"}, 1, 1, read_max},
        {"min", {"axes", "keep_dims"}, 1, 1, read_min},
    };
}

}  // namespace convops::graph
