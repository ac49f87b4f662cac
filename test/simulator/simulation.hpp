// The time of a real graph plan on a machine that is only described. No step is run.
#pragma once

#include "graph.hpp"

namespace convops::test {

// That many cores of EPYC 7763s, which have 8 to an L3 and 64 to a socket.
core::CpuHardware describe_server(int64_t cores);

// Plans as that machine would. It has AVX2, so this caps the process at that.
graph::GraphPlan plan_for(const graph::Network& network, const core::CpuHardware& cpu,
                          int64_t threads);

// When the last worker finishes, if they take tasks of these lengths as TaskDeal has them do.
double simulate_deal(std::span<const double> task_seconds, int64_t workers,
                     const core::CpuHardware& cpu);

// For each step. The first of a stack has the time of them all.
std::vector<double> simulate_steps(const graph::GraphPlan& plan, const core::CpuHardware& cpu);

double simulate(const graph::Network& network, const core::CpuHardware& cpu, int64_t threads);

}  // namespace convops::test
