// Kernels that do nothing but multiply, which measure a device's peak rate.
#pragma once

#include "gpu/params/kernel.hpp"

namespace convops::gpu {

struct PeakParams {
    int rounds;
    float seed;
    float* sink;  // written only for a result that never comes, so that the work is kept
};

struct PeakKernel {
    const char* isa;  // null for every device
    DType dtype;      // f32 stands for any dtype that is widened first
    Kernel<PeakParams> kernel;
    int64_t fma_per_round;  // of one block
    int64_t shared_bytes = 0;
};

}  // namespace convops::gpu
