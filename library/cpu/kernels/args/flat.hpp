// The arguments of the micro-kernels that slide along flat arrays of reals, with neighbours in the
// lanes. Term t of element i is source[offsets[t] + i]. Whole vectors are read and written.
#pragma once

#include "cpu/kernels/args/conv.hpp"

namespace convops::cpu {

// sums[r * sum_step + i] (+)= the sum over the terms of weights[b_offset + r] * source[a_offset +
// i], for each of the tile's mr rows.
struct StencilArgs {
    const void* source;
    const void* weights;
    std::span<const Segment> terms;
    int64_t count;
    void* sums;
    int64_t sum_step;
    bool accumulate;
};

// sums[b_offset] += the sum over the lines and their elements i of factors[i] * source[a_offset +
// i].
struct StencilGradientArgs {
    const void* source;
    const void* factors;
    std::span<const Segment> terms;
    int64_t count;
    int64_t lines;
    int64_t source_step;
    int64_t factor_step;
    void* sums;
};

struct FlatKernels {
    Kernels<StencilArgs> stencil;
    Kernels<StencilGradientArgs> stencil_gradient;
};

}  // namespace convops::cpu
