// Describes a tensor to Hopper's Tensor Memory Accelerator (TMA).
#pragma once

#include <array>

#include "gpu/params/kernel.hpp"

namespace convops::gpu {

// A copy brings lines of this many bytes of channels, swizzled as in SharedTile.
inline constexpr int kTensorCopyBytes = 128;

// Dimensions come innermost first: the channels, and last the batch. What lies outside reads as 0.
struct TensorShape {
    std::array<int64_t, 4> byte_strides;  // of the dimensions after the first
    std::array<int, 5> dims;
    int rank;
    int lines;              // of one copy
    int element_bytes = 2;  // or 4, for f32 that is multiplied as TF32

    // In tiled mode, the rank is 3 and lines follow each other along the last dimension. In im2col
    // mode they follow the windows' origins, which go from `lower` to just before the dimension's
    // size plus `upper`, in `steps`.
    bool im2col = false;
    std::array<int, 3> lower{};
    std::array<int, 3> upper{};
    std::array<int, 3> steps{1, 1, 1};
};

// TMA's limits in im2col mode. Corners are signed. A tap's offsets are documented as unsigned.
inline constexpr int kMaxIm2colStep = 8;
constexpr int im2col_bits(int rank) { return 16 / (rank - 2); }

// The driver's encoding of a TensorShape.
struct alignas(128) TensorMap {
    std::array<uint64_t, 16> words;
};

}  // namespace convops::gpu
