// The steps of a graph that are no convolution or pooling, on a GPU.
#pragma once

#include "core/steps/launch.hpp"
#include "gpu/params/steps.hpp"

namespace convops::gpu {

// It loads the kernel, so that a run can be captured.
std::unique_ptr<StepLaunch> prepare_step(const StepKernels& kernels, const GpuHardware& gpu,
                                         const StepProblem& problem);

}  // namespace convops::gpu
