// The operands of a problem's epilogue, as a kernel parameter. gpu/kernels/epilogue.hpp applies it.
#pragma once

#include "core/problem/problem.hpp"
#include "gpu/params/kernel.hpp"

namespace convops::gpu {

struct Fusion {
    Epilogue epilogue;
    const void* bias = nullptr;  // null if none is added
    int64_t bias_stride = 0;
    bool bias_is_f32 = false;
    const void* addend = nullptr;  // null if there is none
};

// Without its pointers.
inline Fusion fusion_of(const Problem& problem) {
    return {.epilogue = problem.epilogue,
            .bias_stride = problem.bias.strides[1],
            .bias_is_f32 = problem.bias.dtype == DType::kF32};
}

}  // namespace convops::gpu
