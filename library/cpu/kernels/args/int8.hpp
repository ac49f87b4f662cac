// The micro-kernels for codes. Their weights are always signed.
#pragma once

#include "cpu/kernels/args/conv.hpp"

namespace convops::cpu {

struct CodeSource {
    const uint8_t* first;
    int64_t step;  // from run to run
};

// Runs of codes that are interleaved. A run that is written may be followed by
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
    int32_t initial;      // of each sum
    Int8StoreArgs store;  // a maximum has only its c
};

// What a step of a tile reads of the source depends on the kernel:
//     dense        the segment's next word, for all the columns
//     narrow       the segment's vector of words, of which lane i takes word i ^ step
//     depthwise    each column's own word; a segment is one step, and b has no gaps
struct Int8Kernels {
    Kernels<IgemmArgs> dense;
    Kernels<IgemmArgs> narrow;
    Kernels<IgemmArgs> depthwise;
    // Makes a word for each code, of it and those at the same place in the next kr - 1 sources.
    void (*interleave)(const CodeSource* sources, const CodeRuns& runs);
    // Repeats a word over at least `bytes`, and less than a vector more.
    void (*fill)(std::byte* to, int64_t bytes, int32_t word);
    void (*max_pool)(const Int8PoolArgs& args);
    void (*average_pool)(const Int8PoolArgs& args);
};

}  // namespace convops::cpu
