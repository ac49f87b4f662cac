// The arguments of the pooling micro-kernels. Offsets and steps count elements.
#pragma once

#include "cpu/kernels/args/contract.hpp"
#include "cpu/kernels/args/powers.hpp"

namespace convops::cpu {

struct PoolLoop {
    int64_t count = 1;
    int64_t source_step = 0;
    int64_t target_step = 0;
    int64_t index_step = 0;  // of the flat index in x's plane
};

// Pooling along one axis, or a few. At each step of `inner` and `outer`, each of `count` adjacent
// results is `scale` times the sum of its taps, or their maximum. It has at least one. No other
// element is read or written.
struct AxisPoolArgs {
    Reduction reduction;
    const void* source;
    DType source_dtype;
    void* target;
    DType target_dtype;  // reals if there are copies or indices, or if it accumulates
    int64_t count = 1;
    int64_t copies = 1;  // if `count` is 1: the adjacent results that get its value
    PoolLoop taps;
    // Further lines of `taps`, as offsets from the first line. Not with indices, or in a long sum.
    std::span<const int64_t> other_lines;
    PoolLoop inner;
    PoolLoop outer;
    double scale = 1;
    bool accumulate = false;  // the target counts as one more tap; not with indices

    // Indices are laid out as the values beside them. A tap's is what the loops add to
    // `first_index`, plus the source's own from earlier axes.
    const void* source_indices = nullptr;
    void* target_indices = nullptr;
    DType index_dtype = DType::kF32;  // the target's: i64, or reals that hold integers
    int64_t first_index = 0;
};

// Window i of an axis has counts[i] taps, `step` apart, from firsts[i] on.
struct ScatterAxis {
    const int32_t* firsts;
    const int32_t* counts;
    int64_t step;
    int64_t size;      // of x
    int64_t sum_step;  // from one position to the next
};

struct ScatterLoop {
    int64_t count;
    int64_t value_step;
    int64_t index_step;
};

// A maximum's gradient for one row of y. Each value is added to the tap of its window that has its
// index. The row's pixels have the first window of the depth and the height, and neither is empty.
struct ScatterArgs {
    DType dtype;  // of the values and the sums. 16-bit values are stored, not added
    const void* values;
    const void* indices;
    DType index_dtype;  // i64, or reals that hold integers
    void* sums;         // at the first plane and row of the windows, and at column zero
    ScatterAxis depth;
    ScatterAxis height;
    ScatterAxis width;
    ScatterLoop pixels;
    ScatterLoop channels;
    int64_t channel_sum_step;
    bool is_planar;  // the pixels are adjacent, rather than the channels
};

// Below this, an index can be taken apart in f32.
inline constexpr int64_t kMostSplitIndex = 1 << 21;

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
    Kernels<AxisPoolArgs> axis;
    Kernels<ScatterArgs> scatter_by_tap;
    Kernels<ScatterArgs> scatter_by_index;
    Kernels<WindowArgs> window;
    void (*apply_powers)(const PowerArgs& args);
};

}  // namespace convops::cpu
