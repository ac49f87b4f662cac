#include "graph/run/graph_tuning.hpp"

#include <chrono>

#include "core/base/error.hpp"
#include "graph/run/random_input.hpp"

namespace convops::graph {
namespace {

// Zeros could run faster than real data, and stale memory slower.
DeviceMemory random_input(const std::shared_ptr<const Device>& device, const TensorView& view) {
    const int64_t bytes = view.byte_span().size();
    std::vector<std::byte> values(bytes);
    fill_randomly(view, values.data());
    DeviceMemory memory = allocate_on(device, bytes);
    device->copy(memory.get(), values.data(), bytes, nullptr);
    return memory;
}

// The inputs and outputs, which all plans of one tuning share.
struct PortBuffers {
    std::vector<DeviceMemory> memories;
    std::vector<void*> first_elements;
};

PortBuffers allocate_ports(const std::shared_ptr<const Device>& device, const Ports& ports) {
    PortBuffers buffers;
    for (const TensorView& view : ports.views()) {
        const bool is_input = buffers.memories.size() < ports.input_count();
        const Range span = view.byte_span();
        const DeviceMemory& memory = buffers.memories.emplace_back(
            is_input ? random_input(device, view) : allocate_on(device, span.size()));
        buffers.first_elements.push_back(static_cast<std::byte*>(memory.get()) - span.begin);
    }
    return buffers;
}

NetworkRun timed_run(const Context& context, std::shared_ptr<const GraphPlan> plan,
                     const PortBuffers& ports) {
    DeviceMemory workspace = allocate_on(context.device, plan->workspace_bytes());
    return [&context, &ports, plan = std::move(plan),
            workspace = std::move(workspace)](double* step_seconds) {
        const auto start = std::chrono::steady_clock::now();
        plan->run(ports.first_elements, workspace.get(), plan->workspace_bytes(), {},
                  {step_seconds});
        context.device->copy(nullptr, nullptr, 0, nullptr);  // waits for a GPU
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
}

}  // namespace

NetworkTuning tune_graph(const Context& context, const Network& network,
                         const GraphOptions& options, const TuneOptions& tune_options) {
    require(options.step_instances.empty(), "step_instances must not be given for tuning");
    const auto present = std::make_shared<const GraphPlan>(context, network, options);
    const PortBuffers ports = allocate_ports(context.device, present->ports());

    TunableNetwork tunable{std::ssize(present->steps()), options.layers.threads, {}, {}};
    for (int64_t i = 0; i < tunable.step_count; ++i) {
        const GraphPlan::Step& step = present->steps()[i];
        if (!step.plan) continue;
        Options layer_options = step.plan->options();
        layer_options.packed_format = 0;
        tunable.layers.push_back(
            {i, step.plan->problem(), layer_options, step.plan->instance().name()});
    }
    tunable.plan = [&](const std::vector<std::string>& instances) {
        if (instances.empty()) return timed_run(context, present, ports);
        GraphOptions named = options;
        named.step_instances = instances;
        return timed_run(context, std::make_shared<const GraphPlan>(context, network, named),
                         ports);
    };
    return tune_network(context, tunable, tune_options);
}

}  // namespace convops::graph
