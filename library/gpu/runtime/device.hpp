// A GPU as core sees it.
#pragma once

#include <memory>
#include <span>

#include "core/runtime/device.hpp"
#include "gpu/params/peak.hpp"
#include "gpu/params/steps.hpp"

namespace convops::gpu {

// The instruction set of the kernels that run on every device of a back end.
constexpr const char* portable_isa(Backend backend) {
    return backend == Backend::kCuda ? "sm80" : "amdgcn";
}

// Whether a device such as "sm90" or "gfx942" runs the kernels for `isa`.
bool device_runs(std::string_view device, std::string_view isa);

// The first of the peak kernels must be portable. They outlive the device.
std::shared_ptr<const Device> open_gpu(Backend backend, int64_t index,
                                       std::span<const PeakKernel> peak_kernels,
                                       const StepKernels& step_kernels);

}  // namespace convops::gpu
