// The arguments of the micro-kernels that slide along flat arrays of floats, with neighbours in the
// lanes. Term t of element i is source[offsets[t] + i]. Whole vectors are read and written.
#pragma once

#include "cpu/kernels/args/conv.hpp"

namespace convops::cpu {

// sums[r * sum_step + i] (+)= the sum over the terms of weights[b_offset + r] * source[a_offset +
// i], for each of the tile's mr rows.
struct StencilArgs {
    const float* source;
    const float* weights;
    std::span<const Segment> terms;
    int64_t count;
    float* sums;
    int64_t sum_step;
    bool accumulate;
};

// sums[b_offset] += the sum over the lines and their elements i of factors[i] * source[a_offset +
// i].
struct StencilGradientArgs {
    const float* source;
    const float* factors;
    std::span<const Segment> terms;
    int64_t count;
    int64_t lines;
    int64_t source_step;
    int64_t factor_step;
    float* sums;
};

// target[i] = `factor` times the sum of the terms, or their maximum, along each line.
struct CombineTermsArgs {
    Reduction reduction;
    const float* source;
    std::span<const int64_t> offsets;
    int64_t count;
    float* target;
    float factor = 1;
    int64_t lines = 1;
    int64_t source_step = 0;
    int64_t target_step = 0;
};

struct FlatKernels {
    Kernels<StencilArgs> stencil;
    Kernels<StencilGradientArgs> stencil_gradient;
    Kernels<CombineTermsArgs> combine;
};

}  // namespace convops::cpu
