// The kernels of a graph's nodes. They work on blocks of floats; the callers convert the rest.
#pragma once

#include "core/graph/node_problems.hpp"
#include "cpu/kernels/args/contract.hpp"

namespace convops::cpu {

// Floats that are read with the shape of some block. A pitch or a step of zero broadcasts them.
struct Rows {
    const float* data = nullptr;
    int64_t pitch = 0;
    int64_t step = 1;  // from column to column: 0 or 1
};

// result = op(a, b), for any function but kActivation and whatever `reversed` says. `a` or `b` may
// be the result.
struct ArithmeticArgs {
    const ElementOp* op;
    Rows a;
    Rows b;
    Block result;
};

// Normalises each row. `x` has adjacent columns, and may be the result.
struct LayerNormArgs {
    Rows x;
    Block result;
    const float* scale;  // these two may be null
    const float* bias;
    float epsilon;
};

// A row of a block is a pixel, and its columns are channels. Pixel p of the result blends pixels
// taps[p] of two source lines, which have adjacent channels.
struct UpsampleArgs {
    Rows above;
    Rows below;
    float below_weight;
    const SourceTaps* taps;
    Block result;
};

struct GraphKernels {
    void (*arithmetic)(const ArithmeticArgs& args);
    void (*layer_norm)(const LayerNormArgs& args);
    void (*upsample)(const UpsampleArgs& args);
};

}  // namespace convops::cpu
