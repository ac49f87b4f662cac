// The arguments of the micro-kernels that trade multiplications for additions.
#pragma once

#include <limits>

#include "cpu/kernels/args/conv.hpp"
#include "cpu/kernels/args/fft.hpp"

namespace convops::cpu {

// In place of an offset: an input that reads as zero, or a result that is not stored.
inline constexpr int64_t kAbsent = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kMaxTransformChannels = 256;

// One side of a transform. The list has an offset for every position of a tile, as
// [outer][along the axis][inner].
struct TileSide {
    float* data;
    const int64_t* offsets;
    int64_t step;  // from tile to tile. Unless it is zero, the next tile is prefetched
};

// Transforms tiles along one axis, with channels in the lanes. Whole vectors are read and written,
// except through a store. A line's inputs are all read before its outputs are written.
struct TransformArgs {
    TileSide from;
    TileSide to;
    int64_t tiles;
    int64_t outer;
    int64_t inner;
    int64_t channels;
    const TileStore* store;  // in place of to.data
    int64_t first_channel;   // of the store
};

using TransformKernel = void (*)(const TransformArgs& args);

// Toom-Cook's F(m, r) makes m results of r taps from products at m + r - 1 points. Only the last
// tap counts at the last point, which is infinity.
struct AxisTransform {
    int64_t results;
    int64_t taps;
    TransformKernel source;       // inputs to points
    TransformKernel weights;      // taps to points
    TransformKernel sums;         // points to results
    TransformKernel stored_sums;  // the same, through a TileStore
    // The weight gradient takes those two transposed.
    TransformKernel gradients;    // results to points
    TransformKernel weight_sums;  // points to taps

    constexpr int64_t points() const { return results + taps - 1; }
};

// An add-pipe kernel takes one segment, of operands that are balanced: each row of A and each
// column of B is divided by a power of two near its RMS. Two values come before its first term:
// the sum of the products of terms 3i and 3i + 1, negated, and that power.
inline constexpr int64_t kBalanceTerms = 2;
inline constexpr int64_t kAddPipeTerms = 3;  // of one step

// How an add-pipe kernel reads A: once into a register, or in each instruction that uses the value.
enum class Broadcasts { kToRegisters, kEmbedded };

struct FastKernels {
    std::span<const AxisTransform> transforms;  // the first is the identity
    Kernels<IgemmArgs> add_pipe;
    Kernels<IgemmArgs> embedded_add_pipe;
    // Both work in place. A vector past the end of each row can be read and written.
    void (*balance_rows)(const Block& a);
    void (*balance_columns)(const Block& b);
    FftKernels fft;
};

}  // namespace convops::cpu
