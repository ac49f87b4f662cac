// Gives each value its memory, and has each node that is no view add its steps.
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {

TensorView Schedule::allocate(const Shape& dims, const Shape& order, const Storage& storage) {
    TensorView view = TensorView::dense(dims, order, storage.dtype);
    view.quantization = storage.quantization;
    view.buffer = static_cast<int32_t>(buffers.size());
    buffers.push_back({.bytes = view.byte_span().size()});
    return view;
}

Schedule lower(const Network& network, std::span<const TensorView> ports) {
    Schedule schedule;
    schedule.steps.reserve(network.nodes.size());
    schedule.buffers.reserve(network.values.size());
    schedule.buffers.resize(ports.size(), {.kind = Buffer::Kind::kPort});

    std::vector<TensorView> views(network.values.size());
    for (size_t i = 0; i < network.inputs.size(); ++i) views[network.inputs[i].value] = ports[i];
    for (size_t i = 0; i < views.size(); ++i) {
        const Value& value = network.values[i];
        if (value.constant) {
            views[i] = schedule.add_constant(value.shape, DType::kF32, value.constant);
        } else if (value.raw) {
            views[i] = schedule.add_constant(value.shape, value.storage.dtype, value.raw);
        }
    }
    const std::vector<Placement> placements = place_values(network, ports, views, schedule);

    for (const Node& node : network.nodes) {
        const InputViews inputs(network, node, views);
        const Placement& placement = placements[node.output];
        TensorView& result = views[node.output];
        const bool may_alias = !placement.view && !network.unfused;
        if (const auto alias = may_alias ? node.operation->view(inputs) : std::nullopt) {
            result = *alias;
            continue;
        }
        result = placement.view ? *placement.view
                                : schedule.allocate(network.shape(node.output), placement.order,
                                                    network.storage(node.output));
        if (result.size() == 0) continue;
        StepBuilder steps(inputs, result, placement.order, schedule);
        node.operation->lower(steps);
    }
    schedule.views = std::move(views);
    return schedule;
}

}  // namespace convops::graph
