// Tensors joined along an axis. The parts are written in place, where they can be.
#include "core/problem/shape.hpp"
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

class Concat final : public Operation {
public:
    explicit Concat(int64_t axis) : axis_(axis) {}

    Shape infer(const Inputs& inputs) const override {
        Shape shape = inputs.shape();
        for (size_t k = 1; k < inputs.count(); ++k) {
            const Shape& part = inputs.shape(k);
            bool fits = part.size() == shape.size();
            // A part that adds nothing need not match the others.
            if (fits && part[axis_] == 0) continue;
            if (fits && shape[axis_] == 0) {
                shape = part;
                continue;
            }
            for (int64_t i = 0; fits && i < std::ssize(shape); ++i) {
                if (i == axis_) continue;
                fits = agree(shape[i], part[i]);
                shape[i] = std::max(shape[i], part[i]);
            }
            if (!fits) {
                fail(Status::kInvalid, "the shapes {} and {} must differ only in axis {}",
                     to_string(inputs.shape()), to_string(part), axis_);
            }
            int64_t& total = shape[axis_];
            total = total == kUnknown || part[axis_] == kUnknown
                        ? kUnknown
                        : checked_product(total + part[axis_], 1, "the result");
        }
        return shape;
    }

    Traits traits() const override { return {.moved_inputs = kAllInputs, .joined_axis = axis_}; }

    std::vector<TensorView> places_of_inputs(const Inputs& inputs,
                                             const TensorView& result) const override {
        std::vector<TensorView> places;
        places.reserve(inputs.count());
        int64_t position = 0;
        for (size_t k = 0; k < inputs.count(); ++k) {
            const int64_t size = inputs.shape(k)[axis_];
            places.push_back(result.sliced(axis_, position, size));
            position += size;
        }
        return places;
    }

    void lower(StepBuilder& steps) const override {
        const std::vector<TensorView> places = places_of_inputs(steps, steps.result());
        for (size_t k = 0; k < places.size(); ++k) steps.copy(steps.view(k), places[k]);
    }

private:
    int64_t axis_;
};

Results read_concat(NodeReader& node) {
    if (!is_int8(node.dtype(0))) node.require_floats();
    for (size_t i = 1; i < node.count(); ++i) {
        require(node.dtype(i) == node.dtype(0), "inputs[{}] ({}) must be {}, as the first is", i,
                node.dtype_name(i), node.dtype_name(0));
    }
    return node.add(concat_of(node.axis(1)));
}

}  // namespace

OperationPtr concat_of(int64_t axis) { return make<Concat>(axis); }

OpTable operators::concat() {
    return {{"concat", {"axis"}, 1, kMaxPorts, read_concat, kChecksDtypes}};
}

}  // namespace convops::graph
