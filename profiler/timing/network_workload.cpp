#include "timing/network_workload.hpp"

#include "timing/values.hpp"

namespace profiler {

NetworkWorkload::NetworkWorkload(const convops::Context& context, convops::GraphPlan plan)
    : context_(context), plan_(std::move(plan)), workspace_(context, plan_.info().workspace_bytes) {
    const convops_graph_plan_info info = plan_.info();
    for (int64_t i = 0; i < info.input_count + info.output_count; ++i) {
        const convops_tensor_info tensor = plan_.tensor(i);
        const convops::Memory& memory = memories_.emplace_back(context, tensor.bytes);
        buffers_.push_back(memory.data());
        if (tensor.access == CONVOPS_READ) {
            fill_randomly(context, memory, tensor.dtype, tensor.bytes, i);
        } else if (tensor.bytes > 0) {
            const uint8_t nan_byte = 0xff;
            context.copy(memory.data(), &nan_byte, 1);
            repeat_start(context, memory, 1, tensor.bytes);
        }
    }
}

void NetworkWorkload::run_with(const convops_run_options& options) const {
    plan_.run(buffers_.data(), std::ssize(buffers_), workspace_.data(), workspace_.bytes(),
              options);
}

void NetworkWorkload::run(void* stream) const {
    auto options = convops::make<convops_run_options>();
    options.stream = stream;
    run_with(options);
}

std::vector<double> NetworkWorkload::time_steps() const {
    std::vector<double> seconds(plan_.info().step_count);
    auto options = convops::make<convops_run_options>();
    options.step_seconds = seconds.data();
    run_with(options);
    return seconds;
}

}  // namespace profiler
