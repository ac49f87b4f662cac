// A tensor with its axes in another order.
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"

namespace convops::graph {
namespace {

class Transpose final : public ViewOperation {
public:
    explicit Transpose(const Shape& axes) : axes_(axes) {}

    Shape infer(const Inputs& inputs) const override { return permuted(inputs.shape(), axes_); }

    Traits traits() const override {
        return {.moved_inputs = 1, .is_view = true, .permutation = &axes_};
    }

    std::vector<TensorView> places_of_inputs(const Inputs&,
                                             const TensorView& result) const override {
        return {result.transposed(inverse(axes_))};
    }

private:
    TensorView strided(const InputViews& inputs) const override {
        return inputs.view().transposed(axes_);
    }

    Shape axes_;
};

Results read_transpose(NodeReader& node) {
    node.require_float_or_int8();
    Shape axes = row_major(node.rank());
    std::ranges::reverse(axes);
    if (node.fields.find("axes")) axes = node.axes();
    require(std::ssize(axes) == node.rank(), "axes has {} values, but x has {} axes", axes.size(),
            node.rank());
    return node.add(make<Transpose>(axes));
}

}  // namespace

OperationPtr transpose_of(const Shape& axes) { return make<Transpose>(axes); }

OpTable operators::transpose() {
    return {{"transpose", {"axes"}, 1, 1, read_transpose, kChecksDtypes}};
}

}  // namespace convops::graph
