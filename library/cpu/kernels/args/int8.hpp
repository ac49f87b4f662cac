// The contract between the int8 families and their micro-kernels.
//
// A word is 32 bits that hold kr neighbours in a sum, the first lowest: four codes where an
// instruction multiplies bytes exactly, and else two that are widened to 16 bits. Weights are
// always signed. Sums wrap, so that zero points can be taken off them in any order.
#pragma once

#include "cpu/kernels/args/conv.hpp"

namespace convops::cpu {

inline constexpr int64_t kWordBytes = 4;
inline constexpr int64_t kMaxVectorBytes = kMaxLanes * kWordBytes;
inline constexpr uint8_t kSignBit = 0x80;  // flipping it turns s8 into u8, 128 higher, and back

// How much of an epilogue a tile does in its registers.
enum class StorePath {
    kScale,      // all of it, which is a scale and a clamp to codes
    kTerms,      // all of it, with an f32 bias, an addend of codes or an output scale as well
    kActivated,  // those terms; then an activation that is no clamp works on the tile in memory
    kGeneral,    // none
};

// What holds for a whole run. Zero points of codes are those of their own dtype.
struct Requantization {
    StorePath path;
    DType dtype;
    DType addend_dtype;
    const Epilogue* epilogue;
    float addend_scale;
    int32_t addend_zero_point;
    float output_scale;
    // For a result of codes, which are made as u8. They repeat their value to fill 32 bits.
    float highest;        // that a value may have before it is rounded
    int32_t zero_points;  // as s16
    int32_t lowest_codes;
    int32_t flips;
};

// Where a call's results go. The arrays have a value for each column, and room for a tile's more.
struct Int8Store {
    const Requantization* requantization;
    void* c;
    const void* addend;      // with the offsets of c, or null
    const int32_t* initial;  // what the sums start from
    const float* scale;
    const float* bias;  // or null
    // Unless null, each sum loses weights_zero_points[column] * window_sums[its offset in c].
    const int32_t* window_sums;
    const int32_t* weights_zero_points;
    // Unless null, the s32 bias in `initial`, which may carry a sum past 32 bits. It needs
    // kGeneral.
    const int32_t* large_bias;
    float divisor = 1;  // of an average
};

// A stretch of a sum, in bytes.
struct Int8Segment {
    int64_t a_begin;
    int64_t a_end;
    int64_t b_offset;
};

// Walks the weights that later calls will read, by `step` bytes for each step of a tile.
struct Prefetcher {
    const std::byte* next;
    int64_t step;
};

// The next lower height that a tile of `mr` rows is built in, or 0: 6, 5, 4, 2 and 10, 9, 7, 4.
constexpr int int8_tile_below(int rows, int mr) {
    if (rows == mr) return mr - 1;
    for (const int lower : {(2 * mr + 2) / 3, (mr + 2) / 3}) {
        if (lower < rows) return lower;
    }
    return 0;
}

// Where each row of a tile lies, in the source (in bytes) or in the result (in elements).
struct RowOffsets {
    const int64_t* list;
    int64_t step;  // if the rows are evenly spaced
};

// Each row's result in a column sums, over the segments, words of the row's source times those of a
// panel b[step][nr]. What a step reads of the source depends on the kernel:
//     dense        the segment's next word, for all the columns
//     narrow       the vector of words at a_begin, of which lane i takes word i ^ step
//     depthwise    each column's own word from a_begin; a segment is one step, and b has no gaps
struct Int8ConvArgs {
    const std::byte* a;
    RowOffsets a_rows;
    RowOffsets c_rows;
    bool are_evenly_spaced;  // then the lists need hold only the first mr rows
    int64_t rows;
    const std::byte* b;
    const Int8Segment* segments;
    int64_t segment_count;
    int64_t columns;        // of all the panels together
    int64_t panel_columns;  // at most nr
    int64_t a_panel_bytes;  // from one panel's source to the next one's
    int64_t b_panel_bytes;
    Prefetcher* prefetcher;
    Int8Store store;
};

// initial[column] = bias[column] - zero_point * the sum of weight_sums[rows[i]][column], for each
// of some panels. Whole vectors are read and written.
struct InitialSumsArgs {
    const int32_t* bias;  // or null
    int32_t zero_point;
    const std::byte* weight_sums;
    const int64_t* rows;  // their offsets in bytes
    int64_t row_count;
    int64_t columns;
    int64_t panel_columns;
    int64_t b_panel_bytes;
    int32_t* initial;
};

struct CodeSource {
    const uint8_t* first;
    int64_t step;  // from run to run
};

// Runs of codes that are converted for a micro-kernel. A run that is written may be followed by
// up to four vectors of anything.
struct CodeRuns {
    int64_t count;
    int64_t codes;  // in each run
    std::byte* to;
    int64_t to_step;  // bytes
    uint8_t flip;     // kSignBit or 0
};

// Pixels of a row of pooling whose windows have one shape. Steps are in bytes.
struct Int8PoolArgs {
    const uint8_t* source;  // the first tap of the first pixel
    bool is_signed;
    int64_t pixels;
    int64_t source_step;
    int64_t result_step;  // in elements
    int64_t channels;
    std::array<int64_t, 3> taps;
    std::array<int64_t, 3> tap_steps;
    int32_t initial;  // of each sum
    Int8Store store;  // a maximum has only its c
};

struct Int8Kernels {
    const Isa* isa;  // its name, needs and lanes; `spin` counts operations on codes
    int64_t kr;
    bool takes_signed;  // whether the words of the source are
    double cost;        // of adding one word's products, in f32 multiply-adds
    Kernels<Int8ConvArgs> dense;
    Kernels<Int8ConvArgs> narrow;
    Kernels<Int8ConvArgs> depthwise;
    void (*initial_sums)(const InitialSumsArgs& args);
    // Gives each code the width that it has in a word.
    void (*convert)(CodeSource source, const CodeRuns& runs);
    // Makes a word for each code, of it and those at the same place in the next kr - 1 sources.
    void (*interleave)(const CodeSource* sources, const CodeRuns& runs);
    // Repeats a word over at least `bytes`, and less than a vector more.
    void (*fill)(std::byte* to, int64_t bytes, int32_t word);
    void (*max_pool)(const Int8PoolArgs& args);
    void (*average_pool)(const Int8PoolArgs& args);

    constexpr int64_t code_bytes() const { return kWordBytes / kr; }
};

}  // namespace convops::cpu
