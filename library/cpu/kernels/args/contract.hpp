// The contract between the CPU families, which know no instruction set, and the kernels, which are
// compiled once for each. Kernels compute in f32 on memory whose innermost stride is one; the
// families convert whatever is not like that, block by block, unless a call takes narrow (16-bit)
// elements. Offsets and steps count elements.
//
// A pair is two bf16 values that are neighbours in a sum. It has the size of a float and is moved
// as one, so the kernels that multiply pairs keep the same contract with half the depth.
#pragma once

#include <optional>
#include <span>

#include "core/base/dtype.hpp"
#include "core/problem/epilogue.hpp"
#include "cpu/model/features.hpp"

namespace convops::cpu {

using namespace core;

inline constexpr int kMaxLanes = 16;

// A kernel's accumulators: `rows` by `vectors` registers.
struct Tile {
    int rows = 1;
    int vectors = 1;
};

// ---- Conversion, the epilogue and sums

// Elements of any type and strides. In a block of floats, i64 indices are held as int32 bits.
struct Matrix {
    void* data;
    DType dtype;
    int64_t row_stride;
    int64_t column_stride;
    std::optional<int64_t> partner{};  // if set, an element makes a pair with the one this far on
};

struct Block {
    float* data;
    int64_t pitch;
    int64_t rows;
    int64_t columns;
};

// A matrix cut into panels of `width` columns, each of which has its rows one after another.
struct Panels {
    float* data;
    int64_t width;
    int64_t step;  // from panel to panel
    int64_t rows;
    int64_t columns;
};

struct EpilogueArgs {
    Block block;
    const Epilogue* epilogue;
    const float* bias;  // or null
    int64_t bias_pitch;
    const float* addend;  // or null
    int64_t addend_pitch;
};

enum class Reduction { kSum, kMax };

struct GraphKernels;

struct Isa {
    const char* name;
    CpuFeatures needs;
    int64_t lanes;
    void (*load)(const Matrix& from, const Block& to);
    void (*store)(const Block& from, const Matrix& to);
    // The columns must be adjacent. Each panel is followed by room for a vector.
    void (*load_panels)(const Matrix& from, const Panels& to);
    void (*apply_epilogue)(const EpilogueArgs& args);
    // Combines each column into totals[column], or each row into totals[row].
    void (*reduce_columns)(const Block& block, Reduction reduction, float* totals);
    void (*reduce_rows)(const Block& block, Reduction reduction, float* totals);
    const GraphKernels* graph;
    // Does nothing but multiply-adds for a while, and returns their FLOP count.
    double (*spin)(int64_t rounds);
    const Isa* with_pairs;  // its extension that multiplies pairs and can load them, or null
};

// ---- Convolution

// A stretch of a reduction: `depth` steps from these offsets in the two operands.
struct Segment {
    int64_t a_offset;
    int64_t b_offset;
    int64_t depth;
};

// For each pixel p: c[c_offsets[p] + column] (+)= the sum over the segments of
// a[a_offsets[p] + a_offset + k] times the weights of (k, column) in the panel at b + b_offset.
struct IgemmArgs {
    const float* a;
    const int64_t* a_offsets;
    float* c;
    const int64_t* c_offsets;
    int64_t pixels;
    const float* b;
    const Segment* segments;
    int64_t segment_count;
    int64_t columns;
    bool accumulate;
    int64_t b_ahead;  // how much further on the weights that come next are, to prefetch them

    // The broadcast kernels can write 16-bit results here instead of to c, unless they accumulate.
    uint16_t* narrow_c;
    DType narrow_dtype;
};

enum class WinogradOperand { kSource, kWeights, kSums };

// Transforms one square between pixels and points, for a range of channels. Only the pixels in
// `rows` and `columns` are there; the rest read as zero. Whole vectors of points can be accessed.
struct WinogradArgs {
    WinogradOperand operand;
    float* pixels;
    int64_t row_step;
    int64_t column_step;
    Range rows;
    Range columns;
    int64_t channels;
    float* points;
    int64_t point_step;
};

// One row of a depthwise convolution. Pixel p takes tap t from source column
// first_column + p * stride + t * dilation of each row, if that column is in `valid`.
// The kernels of the weight gradient read `result`, in whole vectors, and add to `weights`.
struct DepthwiseArgs {
    // The source's, and with narrow_result the result's too. Any but f32 needs whole vectors of
    // channels and a row that takes_narrow, and is not for the weight gradient.
    DType dtype = DType::kF32;
    bool narrow_result;
    const void* source;  // column valid.begin; whole vectors of channels can be read
    int64_t source_step;
    Range valid;
    int64_t first_column;
    int64_t stride;
    int64_t dilation;
    const Segment* rows;  // offsets of each source row and its first weight
    int64_t row_count;
    float* weights;  // [vector of channels][tap][lane]
    int64_t taps;
    int64_t tap_step;
    int64_t vector_step;
    void* result;
    int64_t result_step;
    int64_t pixels;
    int64_t channels;
    bool accumulate;  // needs a result in f32

    // So small a window does too little with each element to pay for staging it.
    static constexpr bool takes_narrow(int64_t taps, int64_t stride, int64_t dilation) {
        return taps == 3 && stride <= 2 && dilation == 1;
    }
};

// c[row * c_pitch + column] (+)= the sum over the segments' steps i of
// a[a_offset + i * a_step + row] * b[b_offset + i * b_step + column]. Whole tiles of b can be read.
struct WgradArgs {
    const float* a;
    int64_t a_step;
    int64_t a_panel_step;  // unless zero, each tile of rows has a panel of its own
    const float* b;
    int64_t b_step;
    const Segment* segments;
    int64_t segment_count;
    Block c;
    bool accumulate;
};

// For one vector of channels in groups of `group_size`: c[member][tap][lane] += the sum over the
// segments' steps i of a[a_offset + i * a_step + that member of the lane's group] *
// b[b_offset + i * b_step + tap_offsets[tap] + lane].
struct CorrelateArgs {
    const float* a;
    int64_t a_step;
    const float* b;
    int64_t b_step;
    const Segment* segments;
    int64_t segment_count;
    const int64_t* tap_offsets;
    int64_t taps;
    int64_t group_size;
    float* c;
    int64_t tap_pitch;
};

// ---- Pooling. Every direction gathers: a result is made of the taps that reach it.

enum class PoolOp {
    kMax,
    kMaxWithIndex,
    kMaxGradient,
    kAverage,
    kAverageGradient,
    kLongAverage,  // either direction, with so many taps that the sum needs compensation
};

// A tap along the rows (depth and height together), or along the columns.
struct PoolTap {
    int64_t offset;
    int32_t index;  // its share of the flat index
    float weight;   // its share of an average's gradient
};

struct PoolColumn {
    const PoolTap* taps;
    int32_t tap_count;
    float divisor;  // its share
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
    const float* source;
    const float* source_indices;  // kMaxGradient; laid out as the source
    float* result;
    float* result_indices;  // kMaxWithIndex; laid out as the result
    int32_t first_index;    // kMaxGradient: the flat index of the row's first result
    const PoolTap* rows;
    int64_t row_count;
    float row_divisor;
    int64_t channels;
    int64_t result_step;        // from pixel to pixel, or for planar kernels from plane to plane
    int64_t source_step;        // planar kernels: from plane to plane
    const PoolColumn* columns;  // kernels with channels in their lanes
    const PoolVector* vectors;  // planar kernels
    int64_t count;              // of columns or vectors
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

// A band of rows, by windows of up to 3x3.
struct WindowArgs {
    bool is_max;
    const float* source;  // row and column zero
    float* result;
    WindowAxis height;
    WindowAxis width;
    int64_t channels;
    const float* nothing;  // a row, or a pixel, of what a missing tap counts as

    // For planes, whose rows follow each other with no gaps up to the two ends.
    float* lines;  // room for one of each row of results; null with channels in the lanes
    int64_t line_pitch;
    int64_t source_plane_step;
    int64_t result_plane_step;
    const float* source_end;
    const float* result_end;
};

// ---- Tables

template <class Args>
struct Kernel {
    const Isa* isa;
    Tile tile;
    void (*run)(const Args& args);
};

template <class Args>
using Kernels = std::span<const Kernel<Args>>;

struct ConvKernels {
    Kernels<IgemmArgs> broadcast;
    Kernels<IgemmArgs> pair_broadcast;
    Kernels<IgemmArgs> dot;
    Kernels<IgemmArgs> butterfly;
    Kernels<WinogradArgs> winograd;
    Kernels<DepthwiseArgs> depthwise;
    Kernels<DepthwiseArgs> depthwise_gradient;
    Kernels<WgradArgs> outer;
    Kernels<CorrelateArgs> correlate;
};

struct PoolKernels {
    Kernels<PoolArgs> interleaved;
    Kernels<PoolArgs> planar;
    Kernels<WindowArgs> window;
};

}  // namespace convops::cpu
