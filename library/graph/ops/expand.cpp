// A tensor repeated along its unit axes, and along new ones in front.
#include "graph/ops/operators.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

// It is a copy, since a layer or a reshape after it could not follow a stride of zero.
class Expand final : public Operation {
public:
    explicit Expand(SizeList sizes) : sizes_(std::move(sizes)) {}

    Shape infer(const Inputs& inputs) const override {
        for (const int64_t size : evaluate(sizes_, inputs, 0)) {
            require(size >= 0, "a size in shape ({}) must be at least 0", size);
        }
        return broadcast(inputs.shape(), evaluate(sizes_, inputs, kUnknown));
    }

    Traits traits() const override { return {.moved_inputs = 1}; }

    Shape order(const InputViews& inputs) const override {
        const size_t rank = inputs.result_shape().size();
        return inputs.shape().size() == rank ? inputs.view().order() : row_major(rank);
    }

    bool changes_nothing(const Inputs& inputs) const override {
        return inputs.shape() == inputs.result_shape();
    }

    void lower(StepBuilder& steps) const override { steps.copy(steps.view(), steps.result()); }

private:
    SizeList sizes_;
};

Results read_expand(NodeReader& node) {
    node.require_float_or_int8();
    const SizeList sizes = node.sizes("shape");
    return node.add(make<Expand>(sizes));
}

}  // namespace

OpTable operators::expand() { return {{"expand", {"shape"}, 1, 1, read_expand, kChecksDtypes}}; }

}  // namespace convops::graph
