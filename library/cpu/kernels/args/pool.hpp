// The arguments of the pooling micro-kernels. Every direction gathers: a result is made of the taps
// that reach it. Offsets and steps count elements. Only kernels with channels in their lanes take
// other elements than f32.
#pragma once

#include "cpu/kernels/args/contract.hpp"

namespace convops::cpu {

enum class PoolOp {
    kMax,
    kMaxWithIndex,
    kMaxGradient,
    kAverage,
    kAverageGradient,
    kLongAverage,  // either direction, with so many taps that the sum needs compensation
};

// Whether a kernel with channels in its lanes has code for a 16-bit source.
constexpr bool reads_any_float(PoolOp op) {
    return op == PoolOp::kMax || op == PoolOp::kMaxWithIndex || op == PoolOp::kAverage;
}

// A tap along the rows (depth and height together), or along the columns.
struct PoolTap {
    int64_t offset;
    int32_t index;  // its share of the flat index
    float weight;   // its share of an average's gradient
};

// Pixels of a row whose taps are alike: each has those of the one before, `advance` columns on.
struct PoolRun {
    const PoolTap* taps;  // of the first
    int32_t tap_count;
    float divisor;  // its share
    int32_t first;  // counted from the start of the row
    int32_t pixels;
    int32_t advance;
};

// One tap for each of a vector of neighbouring results, all within two vectors of the source.
struct LaneTaps {
    int32_t lane[kMaxLanes];  // the source column, counted from `offset`; -1 for no tap
    float weight[kMaxLanes];
    int64_t offset;
    int32_t index;  // the flat index's share at `offset`
    int32_t span;   // the columns that may be read
};

struct PoolVector {
    float divisor[kMaxLanes];
    const LaneTaps* taps;
    int32_t tap_count;
    int32_t pixels;
};

// One row of results, for a range of channels.
struct PoolArgs {
    PoolOp op;
    const void* source;
    DType source_dtype;
    const float* source_indices;  // kMaxGradient; laid out as the source
    void* result;
    DType result_dtype;
    void* result_indices;  // kMaxWithIndex; a planar kernel lays them out as the result
    DType index_dtype;     // i64, or f32 for the bits of an int32
    int32_t first_index;   // kMaxGradient: the flat index of the row's first result
    const PoolTap* rows;
    int64_t row_count;
    float row_divisor;
    int64_t channels;
    // From pixel to pixel, or for planar kernels from plane to plane.
    int64_t source_step;
    int64_t result_step;
    int64_t index_step;
    const PoolRun* runs;        // kernels with channels in their lanes
    int32_t spacing;            // from one pixel of a run to the next
    const PoolVector* vectors;  // planar kernels
    int64_t count;              // of runs or vectors
};

// Result i of `count` has its taps from first + i * stride on. Only those in `valid` are there.
struct WindowAxis {
    int64_t count;
    int64_t first;
    int64_t stride;
    int64_t taps;
    Range valid;
    int64_t source_step;
    int64_t result_step;
    const float* divisors;  // each result's share
};

// Some whole rows, by windows of up to 3x3.
struct WindowArgs {
    bool is_max;
    DType dtype;         // of the source, the result and `nothing`
    const void* source;  // row and column zero
    void* result;
    WindowAxis height;
    WindowAxis width;
    int64_t channels;
    const void* nothing;  // a row, or a pixel, of what a missing tap counts as

    // For planes, whose rows follow each other with no gaps up to the two ends.
    float* lines;  // room for one of each row of results; null with channels in the lanes
    int64_t line_pitch;
    int64_t source_plane_step;
    int64_t result_plane_step;
    const float* source_end;
    const float* result_end;
};

struct PoolKernels {
    Kernels<PoolArgs> interleaved;
    Kernels<PoolArgs> planar;
    Kernels<WindowArgs> window;
};

}  // namespace convops::cpu
