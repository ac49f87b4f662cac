// Turns each node into steps: none for a view, else a kernel, with copies where it needs them.
#include <utility>

#include "core/base/error.hpp"
#include "core/graph/layer.hpp"
#include "core/graph/quantization.hpp"
#include "core/graph/step_problems.hpp"
#include "core/problem/shape.hpp"

namespace convops::core {
namespace {

class Lowering {
public:
    Lowering(const Network& network, std::span<const TensorView> ports, bool layers_repeat)
        : network_(network), layers_repeat_(layers_repeat), views_(network.values.size()) {
        schedule_.steps.reserve(network.nodes.size());
        schedule_.buffers.reserve(network.values.size());
        schedule_.buffers.resize(ports.size(), {.kind = Buffer::Kind::kPort});
        placements_ = place_values(network, ports, schedule_);
        for (size_t i = 0; i < network.inputs.size(); ++i) {
            views_[network.inputs[i].value] = ports[i];
        }
        for (size_t i = 0; i < views_.size(); ++i) {
            const Value& value = network.values[i];
            if (value.constant) {
                views_[i] = schedule_.add_constant(value.shape, DType::kF32, value.constant);
            } else if (value.integers) {
                views_[i] =
                    schedule_.add_constant(value.shape, value.storage.dtype, value.integers);
            }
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
                                            network_.storage(node.output));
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

    void add_step(const NodeProblem& problem, std::vector<TensorView> operands,
                  size_t overwritable = 0) {
        schedule_.steps.push_back({node_, problem, std::move(operands), overwritable});
    }

    void copy(const TensorView& from, const TensorView& to) {
        if (from == to || to.size() == 0) return;
        if (is_int8(from.dtype) && is_int8(to.dtype) && from.storage() != to.storage()) {
            const auto table = std::make_shared<IntegerConstant>(
                to_table(reals_of_codes(from.storage()), to.storage()));
            return look_up(from, schedule_.add_constant({}, to.dtype, table), to);
        }
        const std::vector operands = {to, from};
        add_step({elementwise_step({}, operands)}, operands);
    }

    void look_up(const TensorView& x, const TensorView& table, const TensorView& result) {
        const std::vector operands = {result, x, table};
        const ElementOp op{.function = Function::kLookup};
        add_step({elementwise_step({&op, 1}, operands)}, operands, 1);
    }

    TensorView copy_of(const TensorView& view, const Shape& order, const Storage& storage) {
        const TensorView copied = schedule_.allocate(view.dims, order, storage);
        copy(view, copied);
        return copied;
    }

    // The view itself, if it is absent or is stored so already.
    TensorView stored_as(const TensorView& view, const Storage& storage) {
        if (view.buffer < 0 || view.storage() == storage) return view;
        return copy_of(view, view.order(), storage);
    }

    // A layer on floats has the graph's dtype in every operand, except that the bias may be f32.
    // One on codes has an s32 or f32 bias, and any result and addend, but for max pooling.
    void write(const Layer& layer, const TensorView& result) {
        const bool is_quantized =
            layer.desc.is_conv() ? layer.has_integer_weights() : is_int8(input(kLayerX).dtype);
        const Storage inner =
            is_quantized ? network_.storage(node_->inputs[kLayerX]) : Storage{network_.dtype};
        const bool converts = is_quantized && !layer.desc.is_max_pool();

        std::vector<TensorView> operands(1 + (converts ? kLayerOperandCount : kLayerScale));
        for (size_t i = 0; i < std::min<size_t>(kLayerInputCount, operands.size() - 1); ++i) {
            if (node_->inputs[i] == kAbsent) continue;
            const TensorView& view = views_[node_->inputs[i]];
            Storage wanted = converts && i != kLayerX ? view.storage() : inner;
            if (i == kLayerBias && (converts || view.dtype == DType::kF32)) {
                wanted = {view.dtype == DType::kS32 ? DType::kS32 : DType::kF32};
            }
            operands[1 + i] = stored_as(view, wanted);
        }
        operands[0] = result;
        if (!converts && result.storage() != inner) {
            operands[0] = schedule_.allocate(result.dims, placements_[node_->output].order, inner);
        }
        if (converts) add_quantization_operands(network_, *node_, operands, schedule_);
        const TensorView written = operands[0];
        add_layer_step(layer, std::move(operands));
        copy(written, result);
    }

    // Takes the padding out of `desc`, and into a copy of x.
    TensorView padded_copy(const TensorView& x, ProblemDesc& desc) {
        Pad pad{Shape(x.rank()), Shape(x.rank()), 0, std::exchange(desc.pad_with, Padding::kZeros)};
        ProblemDesc resolved = desc;
        resolve_shape(resolved);
        Shape dims = x.dims;
        for (int64_t i = 0; i < desc.rank; ++i) {
            pad.pad[2 + i] = resolved.pad[i];
            pad.pad_end[2 + i] = (*resolved.pad_end)[i];
            desc.input[i] = dims[2 + i] += pad.pad[2 + i] + pad.pad_end[2 + i];
        }
        desc.pad = {};
        desc.pad_end.reset();
        desc.pad_mode = PadMode::kExplicit;
        TensorView padded = schedule_.allocate(dims, channels_last(x.rank()), x.storage());
        pad_by_repeating(pad, x, padded);
        return padded;
    }

    // Padding that wraps round x several times is built from copies that triple in size.
    void pad_by_repeating(Pad pad, TensorView x, const TensorView& result) {
        while (pad.with == Padding::kCircular) {
            Pad whole_turns{Shape(x.rank()), Shape(x.rank()), 0, pad.with};
            Shape dims = x.dims;
            for (size_t i = 0; i < x.rank(); ++i) {
                if (pad.pad[i] > x.dims[i]) whole_turns.pad[i] = x.dims[i];
                if (pad.pad_end[i] > x.dims[i]) whole_turns.pad_end[i] = x.dims[i];
                pad.pad[i] -= whole_turns.pad[i];
                pad.pad_end[i] -= whole_turns.pad_end[i];
                dims[i] += whole_turns.pad[i] + whole_turns.pad_end[i];
            }
            if (dims == x.dims) break;
            const TensorView tiled = schedule_.allocate(dims, x.order(), x.storage());
            copy_repeating(whole_turns, 0, x, tiled);
            x = tiled;
        }
        copy_repeating(pad, 0, x, result);
    }

    // A tensor of one value in place of an empty one, with one position on each empty axis.
    TensorView stand_in_for(const TensorView& empty, float value) {
        Shape dims = empty.dims;
        std::ranges::replace(dims, 0, 1);
        const TensorView filled = schedule_.allocate(dims, row_major(dims.size()), empty.storage());
        copy(schedule_.add_scalar(value), filled);
        return filled;
    }

    // Along each axis from `axis` on, x goes before its own place, in it, and after it.
    void copy_repeating(const Pad& pad, int64_t axis, const TensorView& x,
                        const TensorView& result) {
        if (axis == std::ssize(pad.pad)) return copy(x, result);
        const Range all{-pad.pad[axis], x.dims[axis] + pad.pad_end[axis]};
        for (const auto& [positions, first, step] : padded_runs(pad.with, x.dims[axis], all)) {
            if (positions.empty()) continue;
            copy_repeating(pad, axis + 1, x.sliced(axis, first, positions.size(), step),
                           result.sliced(axis, positions.begin - all.begin, positions.size()));
        }
    }

    void add_layer_step(const Layer& layer, std::vector<TensorView> operands) {
        TensorView& x = operands[1 + kLayerX];
        const ValueId weights = node_->inputs[kLayerWeights];
        const Shape x_shape = x.dims;
        if (x.size() == 0) x = stand_in_for(x, layer.if_empty);
        ProblemDesc desc = layer_problem(layer, layer.desc.is_conv() ? x_shape : x.dims,
                                         weights == kAbsent ? Shape{} : network_.shape(weights));
        if (desc.pad_with != Padding::kZeros &&
            (!layers_repeat_ || is_int8(x.dtype) || wraps_more_than_once(desc))) {
            x = padded_copy(x, desc);
        }
        desc.dtype = x.dtype;
        if (layer.form != Layer::Form::kWindow || !layer.result_axes.empty()) {
            for (TensorView* view : {operands.data(), &operands[1 + kLayerAddend]}) {
                if (view->buffer >= 0) *view = as_problem_result(layer, *view, x.rank());
            }
            x = as_problem_input(layer, x);
        }
        describe_operands(operands, desc);
        resolve_shape(desc);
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

    void write(const Convert&, const TensorView& result) { copy(input(0), result); }

    void write(const Lookup&, const TensorView& result) {
        look_up(stored_as(input(0), network_.storage(node_->inputs[0])), input(1), result);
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
        if (pad.with != Padding::kZeros) return pad_by_repeating(pad, input(0), result);
        const TensorView value = schedule_.add_scalar(pad.value);
        TensorView x = input(0);
        TensorView inside = result;
        for (int64_t axis = 0; axis < std::ssize(pad.pad); ++axis) {
            const int64_t before = std::clamp<int64_t>(pad.pad[axis], 0, result.dims[axis]);
            const int64_t after =
                std::clamp<int64_t>(pad.pad_end[axis], 0, result.dims[axis] - before);
            const int64_t size = result.dims[axis] - before - after;
            copy(value, inside.sliced(axis, 0, before));
            copy(value, inside.sliced(axis, before + size, after));
            if (size == 0) return;
            inside = inside.sliced(axis, before, size);
            x = x.sliced(axis, before - pad.pad[axis], size);
        }
        copy(x, inside);
    }

    // One that no strides can express.
    void write(const Reshape&, const TensorView& result) {
        const TensorView x = input(0);
        if (const std::optional<TensorView> target = result.reshaped(x.dims)) {
            return copy(x, *target);
        }
        copy(*copy_of(x, row_major(x.rank()), result.storage()).reshaped(result.dims), result);
    }

    // The other nodes are always views, or were rewritten.
    template <class Other>
    void write(const Other&, const TensorView&) {
        fail(Status::kInternalError, "{} has no kernel", node_->label());
    }

    const Network& network_;
    bool layers_repeat_;
    Schedule schedule_;
    std::vector<Placement> placements_;
    std::vector<TensorView> views_;
    const Node* node_ = nullptr;
};

}  // namespace

TensorView Schedule::allocate(const Shape& dims, const Shape& order, const Storage& storage) {
    TensorView view = TensorView::dense(dims, order, storage.dtype);
    view.quantization = storage.quantization;
    view.buffer = static_cast<int32_t>(buffers.size());
    buffers.push_back({.bytes = view.byte_span().size()});
    return view;
}

Schedule lower(const Network& network, std::span<const TensorView> ports, bool layers_repeat) {
    return Lowering(network, ports, layers_repeat).run();
}

}  // namespace convops::core
