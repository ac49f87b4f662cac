// The arguments of the convolution micro-kernels. Unless a field says otherwise, offsets and steps
// count elements of the operand that they point into.
#pragma once

#include <array>

#include "cpu/kernels/args/requantize.hpp"

namespace convops::cpu {

// Where a finished tile goes: c = activation(alpha * sum + bias + beta * addend).
struct TileStore {
    void* c;
    DType dtype;
    bool accumulate;       // c, in reals, holds an earlier part of the sum
    const void* epilogue;  // an EpilogueOf the reals, or null to store the sums as they are
    const void* bias;      // a real for each column, or null
    bool bias_by_row;      // one for each row instead
    const void* addend;    // with the dtype and the offsets of c, or null

    // For the same columns of results that lie `elements` further on.
    TileStore moved_by(int64_t elements) const {
        TileStore moved = *this;
        moved.c = static_cast<char*>(c) + elements * size_of(dtype);
        if (addend) moved.addend = static_cast<const char*>(addend) + elements * size_of(dtype);
        return moved;
    }
};

// A stretch of a sum: `depth` terms from these offsets in the two operands.
struct Segment {
    int64_t a_offset;
    int64_t b_offset;
    int64_t depth;
};

// An indirect GEMM. For each row r and each column j of a panel, the result at c_offsets[r] + j is
// the sum over the segments of a[a_offsets[r] + a_offset + k] times the weight of (k, j) from
// b + b_offset on. A segment starts at a multiple of kr, and b has zeros up to the next one. Of
// codes, the last word of a segment is read whole. Of fixed16, a segment starts at a block, and its
// depth counts only terms.
//
// A kernel that reads between rows needs a_offsets that ascend. It reads what lies between them by
// multiples of the distance between the first two.
struct IgemmArgs {
    const void* a;
    const int64_t* a_offsets;
    const int64_t* c_offsets;
    int64_t rows;
    const void* b;
    const Segment* segments;
    int64_t segment_count;
    bool has_single_terms;  // each segment has a depth of one, which a tile of reals has a loop for
    int64_t columns;        // of all the panels together
    int64_t panel_columns;  // at most nr
    int64_t a_panel_step;   // zero unless each panel is another group
    int64_t b_panel_step;
    int64_t b_prefetch_bytes;  // from each weight to the one that the next call reads in its place
    std::byte* scratch;        // if the kernel interleaves: for mr rows of all the segments' steps
    union {
        TileStore store;            // unless the operands are codes
        Int8StoreArgs requantized;  // if they are
    };
};

inline constexpr int64_t kAmxStepWords = 16;  // the most of a segment that AMX multiplies at once

// The columns of a depthwise row. Pixel p takes tap t from source column
// first_column + p * stride + t * dilation, if that column is in `valid`.
struct DepthwiseColumns {
    int64_t pixels;
    int64_t first_column;
    int64_t stride;
    int64_t dilation;
    int64_t taps;
    Range valid;
    int64_t source_step;
    int64_t result_step;
};

// Whether a depthwise kernel has code to read this dtype. An extension reads its own. Elsewhere,
// only a window 3 wide does too little with each element to pay for staging it as f32.
constexpr bool depthwise_reads(DType dtype, DType native_dtype, int64_t taps) {
    if (dtype == real_dtype(native_dtype) || dtype == native_dtype) return true;
    return native_dtype == DType::kF32 && is_mixable_float(dtype) && taps == 3;
}

inline constexpr int kDepthwiseRows = 2;  // of results, which share the loads of their source rows
inline constexpr int64_t kNoTaps = -1;

struct DepthwiseSourceRow {
    int64_t offset;                               // of its first channel, at column valid.begin
    std::array<int64_t, kDepthwiseRows> weights;  // its first tap for each result row, or kNoTaps
};

struct DepthwiseRowSet {
    int64_t source_rows;  // how many of the list's next entries are its own
    int64_t result_rows;
    std::array<int64_t, kDepthwiseRows> result_offsets;
};

// Rows of a depthwise convolution. Whole vectors of the source's channels can be read, unless the
// instruction set masks its tails.
struct DepthwiseArgs {
    const void* source;
    DType source_dtype;  // one that depthwise_reads
    DepthwiseColumns columns;
    const DepthwiseRowSet* sets;
    int64_t set_count;
    const DepthwiseSourceRow* source_rows;
    int64_t channels;
    const void* weights;  // reals, [vector of channels][tap][lane]
    int64_t tap_step;
    int64_t vector_step;
    TileStore store;
    // Unless it is 0, a sliding window prefetches the next set's results, and this many of that
    // set's last source rows.
    int64_t prefetched_rows;
};

// Adds what one row of y gives to the weight gradient. It reads x and y as DepthwiseArgs does.
struct DepthwiseWgradArgs {
    const void* x;  // column valid.begin
    const void* y;
    DepthwiseColumns columns;
    const Segment* rows;  // the offsets of each row of x, and of its first tap's sums
    int64_t row_count;
    int64_t channels;
    void* sums;  // reals, [vector of channels][tap][lane]
    int64_t vector_step;
};

// c[row * c.pitch + column] (+)= the sum over the segments' pixels i of
// a[a_offset + i * a_step + row] * b[b_offset + i * b_step + column]. Whole tiles of b can be read.
// Offsets and steps count words. With kr = 2 a word is a pair: its own pixel's value, then
// that of the pixel one step on. Only every other pixel of a segment is read.
struct WgradArgs {
    const void* a;
    int64_t a_step;
    int64_t a_panel_step;  // unless zero, each tile of rows has a panel of its own
    const void* b;
    int64_t b_step;
    const Segment* segments;
    int64_t segment_count;
    RealBlock c;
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

struct IgemmKernels {
    Kernels<IgemmArgs> broadcast;
    Kernels<IgemmArgs> dot;
    Kernels<IgemmArgs> butterfly;
};

struct DepthwiseKernels {
    Kernels<DepthwiseArgs> data;  // forward and backward-data
    Kernels<DepthwiseWgradArgs> wgrad;
};

struct WgradKernels {
    Kernels<WgradArgs> outer;
    Kernels<CorrelateArgs> correlate;
};

}  // namespace convops::cpu
