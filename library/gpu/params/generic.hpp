// The parameters of the generic kernels.
#pragma once

#include "core/problem/problem.hpp"
#include "gpu/params/kernel.hpp"

namespace convops::gpu {

struct GenericParams {
    Problem problem;
    Buffers buffers;
    int64_t count;
};

// Copies between two tensors of the same shape and dtype.
struct RestrideParams {
    Tensor from;
    Tensor to;
    const void* source;
    void* target;
};

Kernel<GenericParams> generic_kernel(Kind kind, DType dtype);
Kernel<RestrideParams> restride_kernel(DType dtype);

}  // namespace convops::gpu
