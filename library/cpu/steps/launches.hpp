// The steps of a graph that are no convolution or pooling, on the CPU.
#pragma once

#include "core/steps/launch.hpp"
#include "cpu/kernels/args/contract.hpp"

namespace convops::cpu {

struct StepTarget {
    const Isa& isa;
    const CpuHardware& cpu;
    int64_t threads;
};

std::unique_ptr<StepLaunch> prepare_step(const RowProblem& problem, const StepTarget& target);
std::unique_ptr<StepLaunch> prepare_step(const LookupProblem& problem, const StepTarget& target);
std::unique_ptr<StepLaunch> prepare_step(const ResampleProblem& problem, const StepTarget& target);

}  // namespace convops::cpu
