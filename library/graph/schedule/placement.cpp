// Chooses layouts going forward through the nodes. Then, going back, has values written straight
// into the outputs and the concatenations that they end up in.
#include "graph/schedule/schedule.hpp"

namespace convops::graph {
namespace {

class Placer {
public:
    // It overwrites those of `views` that nodes write.
    Placer(const Network& network, std::span<TensorView> views, Schedule& schedule,
           std::vector<Placement>& placements)
        : network_(network),
          views_(views),
          schedule_(schedule),
          placements_(placements),
          readers_(network.values.size()),
          writers_(network.values.size()) {
        for (const Node& node : network.nodes) {
            writers_[node.output] = &node;
            for (const ValueId input : node.inputs) {
                if (input != kAbsent) ++readers_[input];
            }
        }
    }

    void place_inputs_of(const Node& node) {
        Placement& result = placements_[node.output];
        if (node.operation->traits().joined_axis) {
            if (!result.view) result.view = adjacent_parts(node);
            if (!result.view) {
                result.view = schedule_.allocate(network_.shape(node.output), result.order,
                                                 network_.storage(node.output));
            }
        } else if (!result.view || readers_[node.inputs[0]] > 1) {
            return;
        }
        const std::vector<TensorView> places = places_of_inputs(node, *result.view);
        for (size_t i = 0; i < places.size();) {
            const size_t parts = place_source_of_parts(node, std::span(places), i);
            if (parts == 0) offer(node.inputs[i], places[i]);
            i += std::max<size_t>(parts, 1);
        }
    }

private:
    std::vector<TensorView> places_of_inputs(const Node& node, const TensorView& result) const {
        return node.operation->places_of_inputs({network_, node}, result);
    }

    // f32, f16 and bf16 can all hold the graph's floats, but codes are not converted on the way.
    bool can_hold(const TensorView& view, ValueId value) const {
        const Storage& own = network_.values[value].storage;
        return own.dtype == DType::kDefault ? is_mixable_float(view.dtype) : own == view.storage();
    }

    bool is_free(ValueId value, const TensorView& place) const {
        return writers_[value] && !placements_[value].view && place.size() > 0 &&
               can_hold(place, value);
    }

    void offer(ValueId value, const TensorView& place) {
        if (is_free(value, place)) placements_[value].view = place;
    }

    // A tensor that is split, and whose parts are then joined with others, as in YOLO, is written
    // where they go. Returns how many inputs from `first` on are its parts, or 0.
    size_t place_source_of_parts(const Node& join, std::span<const TensorView> places,
                                 size_t first) {
        const std::optional<int64_t> axis = join.operation->traits().joined_axis;
        const Node* cut = writers_[join.inputs[first]];
        if (!axis || !cut || !cut->operation->traits().is_view) return 0;
        const ValueId source = cut->inputs[0];
        const Shape& shape = network_.shape(source);
        TensorView whole = places[first];
        if (shape.size() != whole.rank() || !is_free(source, whole)) return 0;
        whole.dims[*axis] = shape[*axis];
        if (whole.dims != shape) return 0;
        views_[source] = whole;
        int64_t covered = 0;
        for (size_t i = first; i < places.size(); ++i) {
            cut = writers_[join.inputs[i]];
            if (!cut || cut->inputs[0] != source ||
                cut->operation->view({network_, *cut, views_}) != places[i]) {
                return 0;
            }
            covered += places[i].dims[*axis];
            if (covered < shape[*axis]) continue;
            placements_[source].view = whole;
            return i + 1 - first;
        }
        return 0;
    }

    // The whole, if a longer concatenation has put the parts side by side already, as in DenseNet.
    std::optional<TensorView> adjacent_parts(const Node& node) const {
        std::optional<TensorView> whole = placements_[node.inputs[0]].view;
        if (!whole || !can_hold(*whole, node.output)) return std::nullopt;
        whole->dims = network_.shape(node.output);
        const std::vector<TensorView> places = places_of_inputs(node, *whole);
        for (size_t i = 0; i < places.size(); ++i) {
            if (placements_[node.inputs[i]].view != places[i]) return std::nullopt;
        }
        return whole;
    }

    const Network& network_;
    std::span<TensorView> views_;
    Schedule& schedule_;
    std::vector<Placement>& placements_;
    std::vector<int64_t> readers_;
    std::vector<const Node*> writers_;
};

}  // namespace

std::vector<Placement> place_values(const Network& network, std::span<const TensorView> ports,
                                    std::span<TensorView> views, Schedule& schedule) {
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

    for (const Node& node : network.nodes) {
        const InputViews inputs(network, node, views);
        const Shape& order = placements[node.output].order = node.operation->order(inputs);
        const std::optional<TensorView> alias = node.operation->view(inputs);
        views[node.output] =
            alias ? *alias : TensorView::dense(network.shape(node.output), order, network.dtype);
    }

    Placer placer(network, views, schedule, placements);
    for (auto node = network.nodes.rbegin(); node != network.nodes.rend(); ++node) {
        placer.place_inputs_of(*node);
    }
    return placements;
}

}  // namespace convops::graph
