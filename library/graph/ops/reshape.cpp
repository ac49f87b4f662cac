// The nodes that keep the elements in row-major order.
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

constexpr int64_t kSameSize = 0;  // in a reshape's shape
constexpr int64_t kRestOfSizes = -1;

using ShapeRule = std::function<Shape(const Inputs& inputs)>;

class Reshape final : public Operation {
public:
    explicit Reshape(ShapeRule rule) : rule_(std::move(rule)) {}

    Shape infer(const Inputs& inputs) const override { return rule_(inputs); }

    Traits traits() const override {
        return {.moved_inputs = 1, .is_view = true, .keeps_order = true};
    }

    Shape order(const InputViews& inputs) const override {
        return inputs.view().order_when_reshaped(inputs.result_shape());
    }

    std::optional<TensorView> view(const InputViews& inputs) const override {
        return inputs.view().reshaped(inputs.result_shape());
    }

    std::vector<TensorView> places_of_inputs(const Inputs& inputs,
                                             const TensorView& result) const override {
        const std::optional<TensorView> place = result.reshaped(inputs.shape());
        return place ? std::vector{*place} : std::vector<TensorView>{};
    }

    bool changes_nothing(const Inputs& inputs) const override {
        return inputs.shape() == inputs.result_shape();
    }

    void lower(StepBuilder& steps) const override {
        steps.copy_in_order(steps.view(), steps.result());
    }

private:
    ShapeRule rule_;
};

int64_t product_of(const Shape& shape) { return is_known(shape) ? element_count(shape) : kUnknown; }

void check_sizes_of_reshape(const Shape& shape, int64_t x_rank, bool allows_zero) {
    for (int64_t i = 0; i < std::ssize(shape); ++i) {
        require(shape[i] >= kRestOfSizes, "shape[{}] ({}) must be at least -1", i, shape[i]);
        require(shape[i] != kSameSize || i < x_rank || allows_zero,
                "shape[{}] is 0, but x has no such axis to copy", i);
    }
    require(std::ranges::count(shape, kRestOfSizes) <= 1, "shape must have at most one -1");
    check_shape(shape, "shape");
}

Shape with_copied_sizes(Shape shape, const Shape& x, bool allows_zero) {
    for (size_t i = 0; i < shape.size() && !allows_zero; ++i) {
        if (shape[i] == kSameSize) shape[i] = x[i];
    }
    return shape;
}

Shape reshape_to(const Shape& x, Shape shape, bool allows_zero) {
    const auto rest = std::ranges::find(shape, kRestOfSizes);
    const bool has_rest = rest != shape.end();
    if (has_rest) *rest = 1;
    shape = with_copied_sizes(shape, x, allows_zero);
    check_shape(shape, "the result");
    const int64_t count = product_of(x);
    const int64_t stated = product_of(shape);
    if (has_rest) *rest = kUnknown;
    if (count == kUnknown) return shape;
    if (has_rest && count == 0) {  // of an empty batch: what the rest would be for one sample
        const auto filled = [](Shape sizes) {
            std::ranges::replace_if(sizes, [](int64_t size) { return size < 1; }, 1);
            return element_count(sizes);
        };
        *rest = stated == 0 ? filled(x) / filled(shape) : 0;
        return shape;
    }
    if (has_rest ? count % stated != 0 : count != stated) {
        fail(Status::kInvalid, "the {} elements of x ({}) must fit the shape {}", count,
             to_string(x), to_string(shape));
    }
    if (has_rest) *rest = count / stated;
    return shape;
}

OperationPtr reshape_by(SizeList sizes, bool allows_zero) {
    return make<Reshape>([sizes = std::move(sizes), allows_zero](const Inputs& inputs) {
        const Shape& x = inputs.shape();
        const Shape shape = evaluate(sizes, inputs, 1);
        check_sizes_of_reshape(shape, std::ssize(x), allows_zero);
        if (is_known(sizes, inputs)) return reshape_to(x, shape, allows_zero);
        return with_copied_sizes(evaluate(sizes, inputs, kUnknown), x, allows_zero);
    });
}

Results add_reshape(NodeReader& node, const OperationPtr& reshape) {
    node.require_float_or_int8();
    return node.add(reshape);
}

Results read_reshape(NodeReader& node) {
    return add_reshape(node, reshape_by(node.sizes("shape"), node.fields.flag("allow_zero")));
}

Results read_flatten(NodeReader& node) {
    const bool at_end = node.fields.integer("axis", 1) == node.rank();
    const int64_t axis = at_end ? node.rank() : node.axis(1);
    return add_reshape(node, make<Reshape>([axis](const Inputs& inputs) {
                           const Shape& x = inputs.shape();
                           return Shape{product_of({x.begin(), x.begin() + axis}),
                                        product_of({x.begin() + axis, x.end()})};
                       }));
}

Results read_squeeze(NodeReader& node) { return add_reshape(node, squeeze_of(node.sorted_axes())); }

Results read_unsqueeze(NodeReader& node) {
    const int64_t rank = node.rank() + std::ssize(node.list("axes"));
    return add_reshape(node, unsqueeze_of(node.sorted_axes(rank)));
}

Results read_identity(NodeReader& node) { return add_reshape(node, squeeze_of({})); }

}  // namespace

OperationPtr squeeze_of(const Shape& axes) {
    return make<Reshape>([axes](const Inputs& inputs) {
        Shape shape = inputs.shape();
        for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
            require(agree(shape[*axis], 1), "the size of axis {} ({}) must be 1", *axis,
                    shape[*axis]);
            shape.erase(shape.begin() + *axis);
        }
        return shape;
    });
}

OperationPtr unsqueeze_of(const Shape& axes) {
    return make<Reshape>([axes](const Inputs& inputs) {
        Shape shape = inputs.shape();
        for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
        return shape;
    });
}

OperationPtr reshape_of(const Shape& shape) {
    return make<Reshape>([shape](const Inputs&) { return shape; });
}

OpTable operators::reshape() {
    return {
        {"reshape", {"shape", "allow_zero"}, 1, 1, read_reshape, kChecksDtypes},
        {"flatten", {"axis"}, 1, 1, read_flatten, kChecksDtypes},
        {"squeeze", {"axes"}, 1, 1, read_squeeze, kChecksDtypes},
        {"unsqueeze", {"axes"}, 1, 1, read_unsqueeze, kChecksDtypes},
        {"identity", {}, 1, 1, read_identity, kChecksDtypes},
    };
}

}  // namespace convops::graph
