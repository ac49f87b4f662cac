// What a quantized problem adds to its sums, as a kernel parameter. gpu/kernels/requantizer.hpp
// applies it.
#pragma once

#include "core/problem/problem.hpp"
#include "gpu/params/kernel.hpp"

namespace convops::gpu {

// The most that a thread finishes at once. Each takes three registers besides its sum.
inline constexpr int kRequantizedChannels = 8;

// The pointers of absent operands are null.
struct Requantization {
    Requantization() = default;

    // Without its pointers.
    explicit Requantization(const Problem& problem)
        : epilogue(problem.epilogue),
          source_dtype(problem.dtype()),
          weights_dtype(problem.w.dtype),
          result_dtype(problem.result().dtype),
          addend_dtype(problem.addend.dtype),
          bias_is_f32(problem.bias.dtype == DType::kF32),
          bias_stride(problem.bias.strides[1]),
          scale_stride(problem.scale.strides[1]),
          weights_zero_point_stride(problem.weights_zero_point.strides[1]) {}

    Epilogue epilogue;
    DType source_dtype{};
    DType weights_dtype{};
    DType result_dtype{};
    DType addend_dtype{};
    bool bias_is_f32 = false;  // else s32
    int64_t bias_stride = 0;
    int64_t scale_stride = 0;
    int64_t weights_zero_point_stride = 0;
    Buffers buffers;
};

}  // namespace convops::gpu
