// The kernels of a graph's nodes. Most work on blocks of floats, and the callers convert the rest.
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

// An operand's elements, and what they stand for if they are integers.
struct NodeMatrix : Matrix {
    Quantization quantization;
};

// Each byte of the result is table[the byte of x]. Both have adjacent columns, and may be the same.
struct LookupArgs {
    Matrix x;
    Matrix result;
    int64_t rows;
    int64_t columns;
    const uint8_t* table;
};

// A sum or product of 8-bit matrices with adjacent columns. With each code less its zero point,
//     sum:      result = round(clamp(a * a_factor + b * b_factor, low, high))
//     product:  result = round(clamp(a * b * a_factor, low, high))
// `a` may be the result.
struct CombineArgs {
    NodeMatrix a;
    NodeMatrix b;
    NodeMatrix result;
    int64_t rows;
    int64_t columns;
    bool multiplies;
    float a_factor;
    float b_factor;
    float low;  // these two keep the result within its dtype
    float high;
};

struct CodeKernels {
    void (*dequantize)(const NodeMatrix& from, const Block& to);
    // It may overwrite the block.
    void (*quantize)(const Block& from, const NodeMatrix& to);
    void (*look_up)(const LookupArgs& args);
    void (*combine)(const CombineArgs& args);
};

struct GraphKernels {
    void (*arithmetic)(const ArithmeticArgs& args);
    void (*layer_norm)(const LayerNormArgs& args);
    void (*upsample)(const UpsampleArgs& args);
    const CodeKernels* codes;
};

}  // namespace convops::cpu
