// The tiles and parameters of the implicit GEMMs.
//
// One operand is the im2col matrix: a line for each pixel, holding the channels of each of its
// taps. It is never stored. The other is a plain matrix. The two data directions gather: they
// multiply the im2col matrix by the weights, along the lines. The weight gradient multiplies y by
// the im2col matrix, across the lines.
#pragma once

#include "gpu/params/fusion.hpp"
#include "gpu/params/loops.hpp"
#include "gpu/params/tensor_map.hpp"
#include "gpu/params/vector.hpp"
#include "gpu/params/view.hpp"

namespace convops::gpu {

// What multiplies, and what feeds it.
enum class Unit {
    kFma,    // any GPU's f32 units; staged through registers
    kMma,    // mma.sync, from sm_80 on; cp.async
    kMfma,   // CDNA's matrix cores; staged through registers
    kWmma,   // RDNA3's; staged through registers
    kWgmma,  // Hopper's warpgroups; cp.async
    kTma,    // the same; a persistent kernel, in which one more warpgroup drives TMA
};

// A warp finishes its sums a band at a time, through shared memory of its own.
inline constexpr int kBandRows = 16;
inline constexpr int kMostBandColumns = 64;

// A block computes m rows by n columns, k terms to a step. Its warps share them as a grid.
struct GemmTile {
    Unit unit = Unit::kFma;
    int m = 0;
    int n = 0;
    int k = 0;
    int stages = 2;
    int warps_m = 2;
    int warps_n = 2;
    int load_bytes = kVectorBytes;

    constexpr int lanes() const { return unit == Unit::kMfma ? 64 : 32; }
    constexpr int warps() const { return warps_m * warps_n; }
    constexpr int threads() const { return (warps() + (unit == Unit::kTma ? 4 : 0)) * lanes(); }
    constexpr int band_columns() const { return std::min(n / warps_n, int{kMostBandColumns}); }
    constexpr int band_bytes() const { return kBandRows * band_columns() * int{sizeof(float)}; }
    constexpr int stage_bytes(int element_bytes) const { return (m + n) * k * element_bytes; }

    // The bands reuse the stages, except where the next tile's copies are already filling those.
    constexpr int shared_bytes(int element_bytes) const {
        constexpr int kBarrierBytes = 16;
        const int pipeline = stages * stage_bytes(element_bytes);
        const int bands = warps() * band_bytes();
        return unit == Unit::kTma ? pipeline + bands + stages * kBarrierBytes
                                  : std::max(pipeline, bands);
    }
};

using Triple = std::array<int, 3>;  // depth, height, width

// The pixels that have the same taps. Only a strided backward-data pass has more than one such set.
struct GemmPhase {
    Raster pixels;
    Raster taps;
    int pixel_count;
    int im2col_width;  // taps times padded channels
    int steps_per_split;
    int weight_first;  // the offset of the first tap in a row of the weights
    Triple source_first;
    Triple result_first;
};

inline constexpr int kPhasesPerLaunch = 8;

struct GemmParams {
    View source;  // of the im2col matrix
    Triple source_size;
    Triple source_step;  // from pixel to pixel
    Triple tap_step;
    Divisor tap_channels;  // of an im2col line, with all padding
    int group_channels;    // from one group to the next in the source

    const void* matrix;
    int64_t matrix_pitch;
    int matrix_channels;  // of a group, with any padding
    Triple weight_step;   // from tap to tap

    View result;  // or the first split's partial sums
    View addend;
    Fusion fusion;
    Triple result_step;
    int result_rows;      // of a group, in the weight gradient
    int result_channels;  // of a group
    int64_t split_step;   // from one split's partial sums to the next; 0 without them
    bool stores_vectors;
    bool stores_down_rows;  // neighbouring rows are closer in memory than neighbouring columns

    Divisor column_tiles;
    Divisor row_tiles;
    Divisor groups;
    std::array<GemmPhase, kPhasesPerLaunch> phases;
};

// A launch serves the first phase alone.
struct TmaGemmParams {
    TensorMap im2col;
    TensorMap matrix;
    int im2col_rank;  // 0 where the im2col matrix is the source as it lies
    int tasks;
    int weight_tap_first;
    Triple weight_tap_step;
    GemmParams gemm;
};

// One tile in one dtype. A kernel takes TmaGemmParams if its unit is kTma, and else GemmParams.
struct GemmKernel {
    DType dtype;
    GemmTile tile;
    const void* gather;
    const void* gradient;
};

}  // namespace convops::gpu
