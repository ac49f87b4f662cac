// The kernels of a graph's steps. A row program is compiled to a list of tile ops, each of which is
// one loop over a tile of floats: some rows, whose columns lie in the lanes.
#pragma once

#include <cstddef>

#include "core/steps/resample.hpp"
#include "core/steps/row_program.hpp"
#include "cpu/kernels/args/contract.hpp"

namespace convops::cpu {

// What a place is relative to. The numbers below these are the operands, at the tile's corner.
enum Base : int32_t {

    kScratchBase = kMaxStepOperands,
    kConstantBase,
    kOwnTotalsBase,    // of the part of the rows that is being swept
    kFirstTotalsBase,  // of their first part
    kBaseCount,
};

// Where an op finds a matrix. A map or a reduction takes floats with a step of 1, or with a step of
// 0 from a vector whose lanes are all the same.
struct Place {
    int32_t base = kScratchBase;
    int32_t offset = 0;  // in bytes
    int64_t pitch = 0;   // from row to row, in elements
    int64_t step = 1;    // from column to column
};

// What an op loops over. All but the first are one line.
enum Loop : int8_t {
    kTileLoop,
    kFlatLoop,       // the tile, where no place has gaps between its rows
    kColumnLoop,     // a value for each column
    kRowLoop,        // a value for each row
    kPaddedRowLoop,  // the same in scratch, rounded up to whole vectors
    kSingleLoop,     // one value
    kOneVectorLoop,  // the same in scratch, in every lane
    kLoopCount,
};

struct Extent {
    int64_t rows;
    int64_t columns;
};

// The tile that the ops work on.
struct Frame {
    const Isa* isa;
    std::byte* bases[kBaseCount];
    Extent extents[kLoopCount];
    // These are for rows that take several tiles.
    int64_t swept;       // the elements of a row that this part's totals already have
    int64_t parts;       // that the rows are cut into
    int64_t part_bytes;  // from one part's totals to the next

    template <class T = float>
    [[gnu::always_inline]] T* at(const Place& place) const {
        return reinterpret_cast<T*>(bases[place.base] + place.offset);
    }
};

inline constexpr int kMaxChainFactors = 2;
inline constexpr int kMaxTileArguments = kMaxChainFactors + 3;

// clamp((a - b) * c * d + e, low, high), or a part of that. Each operation is rounded, so it gives
// the bits of the maps that it stands for.
struct ChainShape {
    int centers = 0;
    int factors = 0;
    int adds = 0;
    // This many arguments after `a` have one float for each row. The others then have a step of 1.
    int scalars = 0;
    bool clamps = false;

    [[gnu::always_inline]] constexpr int argument_count() const {
        return 1 + centers + factors + adds;
    }
};

struct TileOp;
using TileKernel = void (*)(const TileOp& op, const Frame& frame);

// A map's result may be one of its arguments. Scratch has room for a vector after each matrix.
struct TileOp {
    TileKernel run = nullptr;
    Loop loop = kTileLoop;
    bool averages = false;  // a reduction divides by its count
    int8_t argument_count = 0;
    Place result{};
    Place arguments[kMaxTileArguments]{};
    Epilogue activation{};
    float low = -INFINITY;  // a chain's clamp
    float high = INFINITY;
    const int64_t* offsets = nullptr;  // of the columns that are gathered, or of their runs
    int64_t run_length = 1;  // the columns in such a run, or in a group whose totals are merged
    const StepOperand* operands = nullptr;  // the problem's, for an op that converts them
    float factors[2]{};                     // of CodeKernels::add and multiply
};

// What a tile's reduction gives, as lines that are result.pitch apart and end with a whole vector.
enum Statistic : int8_t {
    kSumStatistic,
    kMaxStatistic,
    kMinStatistic,
    kMoments,  // the sum, then the sums of (x - mean)^2 and, unless it averages, of x - mean
    kDot,      // the sum of the products of two arguments
    kStatisticCount,
};

inline constexpr int kMomentLines = 3;

// The running totals of a statistic are doubles. A cache line has their count. Then each vector of
// the line has its values, followed by its sums of squares. This gives the bytes before a value.
[[gnu::always_inline]] constexpr int64_t totals_offset(int64_t index, int64_t lanes) {
    return kCacheLineBytes + (index + (index & -lanes)) * int64_t{sizeof(double)};
}

struct ReductionKernels {
    TileKernel across[kStatisticCount];  // gives a value for each row
    TileKernel down[kStatisticCount];    // for each column
    // Adds a tile's lines to the totals. The loop is the lines'. kDot's are kSumStatistic's.
    TileKernel accumulate[kDot];
    // Merges the totals of all the parts, in order. kMoments gives the variance.
    TileKernel finish[kDot];
};

// An operand's elements, and what they stand for if they are integers.
struct StepMatrix : Matrix {
    Quantization quantization;
};

// The ops take 8-bit operands with adjacent columns.
struct CodeKernels {
    void (*dequantize)(const StepMatrix& from, const Block& to);
    void (*quantize)(const Block& from, const StepMatrix& to);
    TileKernel look_up;  // in its second argument
    // With each code less its zero point, and with bounds that keep the result within its dtype:
    TileKernel add;       // round(clamp(a * factors[0] + b * factors[1], low, high))
    TileKernel multiply;  // round(clamp(a * b * factors[0], low, high))
};

// result (+)= the weighted sum of `count` blocks.
struct BlendArgs {
    int count;
    bool accumulates;
    const float* lines[kMaxResampleTaps];
    int64_t pitch;
    float weights[kMaxResampleTaps];
    Block result;
};

// Each row of the result blends the rows of `source` that its taps name: pixels, or whole lines.
struct PixelArgs {
    const float* source;
    int64_t pitch;
    const SourceTaps* taps;
    Block result;
};

// The same for single taps between elements of one type. All sizes are in bytes.
struct PixelCopyArgs {
    const uint8_t* source;
    int64_t source_pitch;
    const SourceTaps* taps;
    uint8_t* result;
    int64_t result_pitch;
    int64_t pixels;
    int64_t pixel_bytes;
};

// The taps of one vector of a line. Those of weight zero are left out.
struct alignas(kCacheLineBytes) LaneTaps {
    struct Tap {
        int32_t indices[kMaxLanes];  // from `first`
        float weights[kMaxLanes];
    };

    int32_t first;
    int32_t span;  // of the indices
    alignas(kCacheLineBytes) Tap taps[kMaxResampleTaps];
};

// Resamples each row with its pixels in the lanes. The source has room for a vector after it.
struct LaneArgs {
    const float* source;
    int64_t pitch;
    const LaneTaps* taps;
    int tap_count;
    Block result;
};

struct GraphKernels {
    // Null for the functions that are chains.
    TileKernel (*map)(Function function);
    TileKernel activate;
    TileKernel (*chain)(ChainShape shape);  // null only for some shapes with scalars
    TileKernel exp_of_difference[2];        // by its scalars
    // Fills row r of the result with value r of a line: one vector of it, if its step is 0.
    TileKernel spread;
    // Fills each row of a tile that has no gaps with one line, of at most kMaxPackedColumns.
    TileKernel repeat;
    ReductionKernels reductions;
    void (*blend)(const BlendArgs& args);
    void (*resample_pixels)(const PixelArgs& args);
    void (*copy_pixels)(const PixelCopyArgs& args);
    void (*resample_lanes)(const LaneArgs& args);
    const CodeKernels* codes;
};

inline constexpr int64_t kMaxPackedColumns = 4 * kMaxLanes;

}  // namespace convops::cpu
