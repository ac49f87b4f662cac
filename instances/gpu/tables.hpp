// What the .cu files of the matrix families and the generic kernels offer to the host.
#pragma once

#include "gpu/peak.hpp"

namespace convops::gpu {

PeakKernel fma_peak_kernel();

}  // namespace convops::gpu
