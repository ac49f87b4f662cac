#include "simulation.hpp"

#include <numeric>
#include <queue>

#include "core/catalog/build.hpp"
#include "cpu/model/multicore.hpp"
#include "cpu/model/processors.hpp"
#include "environment.hpp"

namespace convops::test {
namespace {

using namespace core;
using cpu::real;
using graph::Buffer;
using graph::GraphPlan;

double seconds_of(const GraphPlan::Kernel& kernel) {
    return kernel.plan ? kernel.plan->requirements().seconds : kernel.launch->seconds();
}

// Roughly: its operands are taken to be of one size.
double bytes_outside_bands(const GraphPlan::Step& step) {
    double tensors = 0;
    double outside = 0;
    for (const GraphPlan::Address& operand : step.operands) {
        if (!operand.base || operand.base == Buffer::Kind::kConstant) continue;
        ++tensors;
        if (operand.base != Buffer::Kind::kBand) ++outside;
    }
    return real(step.bytes) * outside / tensors;
}

double simulate_stack(const GraphPlan& plan, const GraphPlan::PlannedStack& stack,
                      const CpuHardware& cpu) {
    const int64_t workers = stack.tasks.workers;
    std::vector<double> task_seconds(stack.tasks.tasks);
    double tensor_bytes = 0;
    double weight_bytes = 0;
    for (size_t i = 0; i < stack.parts.size(); ++i) {
        const auto& part = stack.parts[i];
        for (size_t task = 0; task < task_seconds.size(); ++task) {
            task_seconds[task] += seconds_of(part.variants[part.band_variants[task % stack.bands]]);
        }
        const GraphPlan::Step& step = plan.steps()[stack.first + i];
        tensor_bytes += bytes_outside_bands(step);
        if (step.plan) weight_bytes += real(step.plan->packed_bytes());
    }
    const double busy = simulate_deal(task_seconds, workers, cpu) * cpu.cycles_per_second;
    const double memory_bytes = cpu::overflow_bytes(tensor_bytes, workers, cpu) +
                                weight_bytes * real(cpu.l3_count_for(workers));
    return (cpu::within_bandwidth(busy, {memory_bytes}, workers, cpu) +
            cpu::fork_join_cycles(workers, cpu)) /
           cpu.cycles_per_second;
}

}  // namespace

CpuHardware describe_server(int64_t cores) {
    constexpr int64_t kCoresPerL3 = 8;
    constexpr int64_t kCoresPerSocket = 64;
    constexpr cpu::ProcessorId kEpyc7763{cpu::Vendor::kAmd, 0x1901, cpu::kAvx2};
    return cpu::family_of(kEpyc7763).hardware_for({.cores = cores,
                                                   .sockets = ceil_div(cores, kCoresPerSocket),
                                                   .l3_count = ceil_div(cores, kCoresPerL3)});
}

GraphPlan plan_for(const graph::Network& network, const CpuHardware& cpu, int64_t threads) {
    set_variable("CONVOPS_MAX_ISA", "avx2");
    std::shared_ptr<const Device> device = open_device(Backend::kCpu, 0);
    // Nothing else has this device yet.
    const_cast<DeviceInfo&>(device->info()).hardware.cpu = cpu;
    const Context context{
        built_catalog(), std::move(device), std::make_unique<TuningDb>("", ""), {}, {}};
    return {context, network, {.layers = {.threads = threads}}};
}

double simulate_deal(std::span<const double> task_seconds, int64_t workers,
                     const CpuHardware& cpu) {
    std::vector<Range> left(workers);
    using Event = std::pair<double, int64_t>;  // when a worker is free
    std::priority_queue<Event, std::vector<Event>, std::greater<>> events;
    for (int64_t i = 0; i < workers; ++i) {
        left[i] = even_share(std::ssize(task_seconds), workers, i);
        events.emplace(0, i);
    }
    double now = 0;
    while (!events.empty()) {
        int64_t worker = 0;
        std::tie(now, worker) = events.top();
        events.pop();
        for (int64_t turn = 0; turn <= TaskDeal::kMaxHelped; ++turn) {
            Range& tasks = left[(worker + turn) % workers];
            if (tasks.empty()) continue;
            const double speed = cpu.slowest_speed(worker + 1);
            events.emplace(now + task_seconds[tasks.begin] / speed, worker);
            ++tasks.begin;
            break;
        }
    }
    return now;
}

std::vector<double> simulate_steps(const GraphPlan& plan, const CpuHardware& cpu) {
    std::vector<double> seconds(plan.steps().size());
    std::ranges::transform(plan.steps(), seconds.begin(), seconds_of);
    for (const GraphPlan::PlannedStack& stack : plan.stacks()) {
        std::fill_n(&seconds[stack.first], stack.parts.size(), 0.0);
        seconds[stack.first] = simulate_stack(plan, stack, cpu);
    }
    return seconds;
}

double simulate(const graph::Network& network, const CpuHardware& cpu, int64_t threads) {
    const std::vector<double> seconds = simulate_steps(plan_for(network, cpu, threads), cpu);
    return std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

}  // namespace convops::test
