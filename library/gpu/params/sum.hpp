// The parameters of the kernels that finish split sums and sum bias gradients.
#pragma once

#include "gpu/params/fusion.hpp"
#include "gpu/params/loops.hpp"
#include "gpu/params/view.hpp"

namespace convops::gpu {

inline constexpr int kSumThreads = 256;

struct SumPartialsParams {
    Loops loops;  // over the elements, in the order of the partial sums
    Loops::Steps result_steps;
    Loops::Steps addend_steps;
    Loops::Steps channel_steps;
    const float* partials;
    int split_k;
    Divisor width;  // elements of a block; the rest of its threads share their split-K parts
    void* result;
    Fusion fusion;
};

struct SumPixelsParams {
    View terms;
    Raster raster;
    int pixels;
    int pixels_per_split;
    int channels;
    Divisor width;  // vectors of channels of a block; the rest of its threads share the pixels
    Divisor split_k;
    float* partials;  // [split][channel]
};

struct SumKernels {
    Kernel<SumPartialsParams> partials;
    Kernel<SumPixelsParams> pixels;
    Kernel<SumPixelsParams> pixel_vectors;  // 16 bytes of channels to a thread
};

SumKernels sum_kernels(DType dtype);

}  // namespace convops::gpu
