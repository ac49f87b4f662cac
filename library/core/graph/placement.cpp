// Chooses layouts going forward through the nodes. Then, going back, has values written straight
// into the outputs and the concatenations that they end up in.
#include "core/graph/schedule.hpp"

namespace convops::core {
namespace {

// `views` has the layouts that the node's inputs would have, were nothing placed.
Shape preferred_order(const Network& network, const Node& node,
                      const std::vector<TensorView>& views) {
    const Shape& shape = network.shape(node.output);
    const TensorView& x = views[node.inputs[0]];
    if (const Layer* layer = node.as<Layer>()) {
        if (layer->form == Layer::Form::kMean) {
            return layer->keep_dims ? x.order() : row_major(shape.size());
        }
        const Shape order = layer->form == Layer::Form::kLinear ? row_major(shape.size())
                                                                : channels_last(shape.size());
        return layer->result_axes.empty() ? order : permuted(inverse(layer->result_axes), order);
    }
    if (node.as<Upsample>()) return channels_last(shape.size());
    if (node.as<Reshape>()) return x.order_when_reshaped(shape);
    if (const LayerNorm* norm = node.as<LayerNorm>()) return with_innermost(x.order(), norm->axis);

    // That of the largest input. Among equals, one that a node wrote is more likely to suit the
    // next.
    const ValueId largest = std::ranges::max(node.inputs, {}, [&](ValueId input) {
        const bool is_written =
            input >= std::ssize(network.inputs) && !network.values[input].is_constant();
        return std::tuple(views[input].rank(), views[input].size(), is_written);
    });
    return views[largest].order();
}

class Placer {
public:
    Placer(const Network& network, Schedule& schedule, std::vector<Placement>& placements)
        : network_(network),
          schedule_(schedule),
          placements_(placements),
          readers_(network.values.size()),
          is_written_(network.values.size()) {
        for (const Node& node : network.nodes) {
            is_written_[node.output] = true;
            for (const ValueId input : node.inputs) {
                if (input != kAbsent) ++readers_[input];
            }
        }
    }

    void place_inputs_of(const Node& node) {
        if (const Concat* concat = node.as<Concat>()) return place_parts(node, concat->axis);
        const std::optional<TensorView>& result = placements_[node.output].view;
        const ValueId x = node.inputs[0];
        if (!result || readers_[x] > 1) return;
        if (const Transpose* transpose = node.as<Transpose>()) {
            offer(x, result->transposed(inverse(transpose->axes)));
        } else if (node.as<Reshape>()) {
            offer(x, result->reshaped(network_.shape(x)));
        } else if (node.as<Reinterpret>()) {
            offer(x, result->reinterpreted(network_.storage(x).quantization));
        }
    }

private:
    // Floats of any type can hold floats, but codes are not converted on the way.
    bool can_hold(const TensorView& view, ValueId value) const {
        const Storage own = network_.storage(value);
        return own == view.storage() || (is_float(own.dtype) && is_float(view.dtype));
    }

    void offer(ValueId value, std::optional<TensorView> view) {
        if (is_written_[value] && !placements_[value].view && view && can_hold(*view, value)) {
            placements_[value].view = view;
        }
    }

    // The whole, if a longer concatenation has put the parts side by side already, as in DenseNet.
    std::optional<TensorView> adjacent_parts(const Node& node, int64_t axis) const {
        std::optional<TensorView> whole = placements_[node.inputs[0]].view;
        if (!whole || !can_hold(*whole, node.output)) return std::nullopt;
        whole->dims = network_.shape(node.output);
        int64_t position = 0;
        for (const ValueId input : node.inputs) {
            const int64_t size = network_.shape(input)[axis];
            if (placements_[input].view != whole->sliced(axis, position, size)) return std::nullopt;
            position += size;
        }
        return whole;
    }

    void place_parts(const Node& node, int64_t axis) {
        Placement& whole = placements_[node.output];
        if (!whole.view) whole.view = adjacent_parts(node, axis);
        if (!whole.view) {
            whole.view = schedule_.allocate(network_.shape(node.output), whole.order,
                                            network_.storage(node.output));
        }
        int64_t position = 0;
        for (const ValueId input : node.inputs) {
            const int64_t size = network_.shape(input)[axis];
            if (size > 0) offer(input, whole.view->sliced(axis, position, size));
            position += size;
        }
    }

    const Network& network_;
    Schedule& schedule_;
    std::vector<Placement>& placements_;
    std::vector<int64_t> readers_;
    std::vector<bool> is_written_;
};

}  // namespace

std::optional<TensorView> view_through(const Network& network, const Node& node,
                                       const TensorView& x) {
    if (const Transpose* transpose = node.as<Transpose>()) return x.transposed(transpose->axes);
    if (node.as<Reshape>()) return x.reshaped(network.shape(node.output));
    if (node.as<Reinterpret>()) return x.reinterpreted(network.storage(node.output).quantization);
    if (const SplitPart* part = node.as<SplitPart>()) {
        const Range range = part->range_in(x.dims[part->axis]);
        return x.sliced(part->axis, range.begin, range.size());
    }
    const Slice* slice = node.as<Slice>();
    if (!slice) return std::nullopt;
    TensorView view = x;
    for (const SliceAxis& cut : slice->axes) {
        const auto [first, count] = cut.positions_in(x.dims[cut.axis]);
        view = view.sliced(cut.axis, first, count, cut.step);
    }
    return view;
}

std::vector<Placement> place_values(const Network& network, std::span<const TensorView> ports,
                                    Schedule& schedule) {
    std::vector<Placement> placements(network.values.size());
    for (size_t i = 0; i < network.outputs.size(); ++i) {
        placements[network.outputs[i].value].view = ports[network.inputs.size() + i];
    }
    if (network.unfused) {
        for (const Node& node : network.nodes) {
            placements[node.output].order = row_major(network.shape(node.output).size());
        }
        return placements;
    }

    std::vector<TensorView> views(network.values.size());
    for (size_t i = 0; i < views.size(); ++i) {
        const Value& value = network.values[i];
        if (value.is_constant()) {
            views[i] = TensorView::dense(value.shape, row_major(value.shape.size()), DType::kF32);
        }
    }
    for (size_t i = 0; i < network.inputs.size(); ++i) views[network.inputs[i].value] = ports[i];
    for (const Node& node : network.nodes) {
        const TensorView& x = views[node.inputs[0]];
        const std::optional<TensorView> alias = view_through(network, node, x);
        Shape& order = placements[node.output].order;
        order =
            alias && !node.as<Reshape>() ? alias->order() : preferred_order(network, node, views);
        views[node.output] =
            alias ? *alias : TensorView::dense(network.shape(node.output), order, network.dtype);
    }

    Placer placer(network, schedule, placements);
    for (auto node = network.nodes.rbegin(); node != network.nodes.rend(); ++node) {
        placer.place_inputs_of(*node);
    }
    return placements;
}

}  // namespace convops::core
