// Turns each node into steps: none for a view, else a kernel, with copies where it needs them.
#include "core/base/error.hpp"
#include "core/graph/layer.hpp"
#include "core/graph/step_problems.hpp"

namespace convops::core {
namespace {

class Lowering {
public:
    Lowering(const Network& network, std::span<const TensorView> ports)
        : network_(network), views_(network.values.size()) {
        schedule_.buffers.resize(ports.size(), {.kind = Buffer::Kind::kPort});
        placements_ = place_values(network, ports, schedule_);
        for (size_t i = 0; i < network.inputs.size(); ++i)
            views_[network.inputs[i].value] = ports[i];
        for (size_t i = 0; i < views_.size(); ++i) {
            const Value& value = network.values[i];
            if (value.constant) views_[i] = add_constant(value.shape, value.constant);
        }
    }

    Schedule run() && {
        for (const Node& node : network_.nodes) {
            node_ = &node;
            const std::optional<TensorView> alias = view_through(network_, node, input(0));
            const Placement& placement = placements_[node.output];
            TensorView& result = views_[node.output];
            if (placement.view) {
                result = *placement.view;
            } else if (alias && !network_.unfused) {
                result = *alias;
            } else {
                result = schedule_.allocate(network_.shape(node.output), placement.order,
                                            network_.dtype);
            }
            if (result.size() == 0) continue;
            if (alias) {
                copy(*alias, result);
            } else {
                std::visit([&](const auto& operation) { write(operation, result); },
                           node.operation);
            }
        }
        return std::move(schedule_);
    }

private:
    TensorView input(size_t i) const {
        return node_->inputs[i] == kAbsent ? TensorView{} : views_[node_->inputs[i]];
    }

    TensorView add_constant(const Shape& shape, std::shared_ptr<Constant> constant) {
        TensorView view = TensorView::dense(shape, row_major(shape.size()), DType::kF32);
        view.buffer = static_cast<int32_t>(schedule_.buffers.size());
        schedule_.buffers.push_back(
            {Buffer::Kind::kConstant, view.byte_span().size(), std::move(constant)});
        return view;
    }

    void add_step(const NodeProblem& problem, std::vector<TensorView> operands,
                  size_t overwritable = 0) {
        schedule_.steps.push_back({node_, problem, std::move(operands), overwritable});
    }

    void copy(const TensorView& from, const TensorView& to) {
        if (from == to || to.size() == 0) return;
        const std::vector operands = {to, from};
        add_step({elementwise_step({}, operands)}, operands);
    }

    TensorView copy_of(const TensorView& view, const Shape& order, DType dtype) {
        const TensorView copied = schedule_.allocate(view.dims, order, dtype);
        copy(view, copied);
        return copied;
    }

    // A layer's operands all have the graph's dtype, except that the bias may be f32.
    void write(const Layer& layer, const TensorView& result) {
        const DType dtype = network_.dtype;
        std::vector operands = {result};
        if (result.dtype != dtype)
            operands[0] = schedule_.allocate(result.dims, placements_[node_->output].order, dtype);
        for (size_t i = 0; i < kLayerInputCount; ++i) {
            const TensorView view = input(i);
            const bool fits = view.buffer < 0 || view.dtype == dtype ||
                              (i == kLayerBias && view.dtype == DType::kF32);
            operands.push_back(fits ? view : copy_of(view, view.order(), dtype));
        }
        const TensorView written = operands[0];
        add_layer_step(layer, std::move(operands));
        copy(written, result);
    }

    void add_layer_step(const Layer& layer, std::vector<TensorView> operands) {
        TensorView& x = operands[1 + kLayerX];
        const ValueId weights = node_->inputs[kLayerWeights];
        ProblemDesc desc =
            layer_problem(layer, x.dims, weights == kAbsent ? Shape{} : network_.shape(weights));
        desc.dtype = network_.dtype;
        for (TensorView* view : {operands.data(), &operands[1 + kLayerAddend]}) {
            if (view->buffer >= 0) *view = as_problem_result(layer, *view, x.rank());
        }
        x = as_problem_input(layer, x);
        describe_operands(operands, desc);
        schedule_.steps.push_back({node_, LayerProblem{std::move(desc), layer.weights},
                                   std::move(operands), 1 + kLayerAddend});
    }

    void write(const Elementwise& chain, const TensorView& result) {
        std::vector<ElementOp> ops = chain.ops;
        std::vector operands = {result};
        for (const ValueId value : node_->inputs) operands.push_back(views_[value]);
        // The first input is the one that can be overwritten.
        if (ops[0].is_binary() && operands[1].size() < operands[2].size()) {
            std::swap(operands[1], operands[2]);
            ops[0].reversed = !ops[0].reversed;
        }
        add_step({elementwise_step(ops, operands)}, operands, 1);
    }

    void write(const LayerNorm& norm, const TensorView& result) {
        add_step({layer_norm_step(norm, result, input(0))}, {result, input(0), input(1), input(2)},
                 1);
    }

    void write(const Upsample& upsample, const TensorView& result) {
        add_step({upsample_step(upsample, result, input(0))}, {result, input(0)});
    }

    void write(const Concat& concat, const TensorView& result) {
        int64_t position = 0;
        for (const ValueId part : node_->inputs) {
            const int64_t size = views_[part].dims[concat.axis];
            copy(views_[part], result.sliced(concat.axis, position, size));
            position += size;
        }
    }

    // Fills the two borders of one axis after another, and copies into what is left.
    void write(const Pad& pad, const TensorView& result) {
        const TensorView value = add_constant({}, std::make_shared<Constant>(1, pad.value));
        TensorView x = input(0);
        TensorView inside = result;
        for (int64_t axis = 0; axis < std::ssize(pad.pad); ++axis) {
            const int64_t before = std::max<int64_t>(pad.pad[axis], 0);
            const int64_t after = std::max<int64_t>(pad.pad_end[axis], 0);
            const int64_t size = result.dims[axis] - before - after;
            copy(value, inside.sliced(axis, 0, before));
            copy(value, inside.sliced(axis, before + size, after));
            inside = inside.sliced(axis, before, size);
            x = x.sliced(axis, before - pad.pad[axis], size);
        }
        copy(x, inside);
    }

    // One that no strides can express.
    void write(const Reshape&, const TensorView& result) {
        const TensorView x = input(0);
        if (const std::optional<TensorView> target = result.reshaped(x.dims))
            return copy(x, *target);
        copy(*copy_of(x, row_major(x.rank()), result.dtype).reshaped(result.dims), result);
    }

    // The other nodes are always views, or were rewritten.
    template <class Other>
    void write(const Other&, const TensorView&) {
        fail(Status::kInternalError, "{} has no kernel", node_->label());
    }

    const Network& network_;
    Schedule schedule_;
    std::vector<Placement> placements_;
    std::vector<TensorView> views_;
    const Node* node_ = nullptr;
};

}  // namespace

TensorView Schedule::allocate(const Shape& dims, const Shape& order, DType dtype) {
    TensorView view = TensorView::dense(dims, order, dtype);
    view.buffer = static_cast<int32_t>(buffers.size());
    buffers.push_back({.bytes = view.byte_span().size()});
    return view;
}

Schedule lower(const Network& network, std::span<const TensorView> ports) {
    return Lowering(network, ports).run();
}

}  // namespace convops::core
