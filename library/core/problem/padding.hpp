// What the padding of a convolution, or of a graph's pad node, holds.
#pragma once

#include <array>

#include "core/base/integers.hpp"

namespace convops::core {

// The values are those of the C API.
enum class Padding : int32_t { kZeros, kReflect, kReplicate, kCircular };

// The most padding that one side of an axis of this size may have.
constexpr int64_t most_padding(Padding padding, int64_t size) {
    if (padding == Padding::kReflect) return size - 1;
    return padding == Padding::kCircular || size == 0 ? size : INT64_MAX;
}

// The element that position i repeats, where the elements are at [0, size).
constexpr int64_t repeated_position(Padding padding, int64_t size, int64_t i) {
    if (i >= 0 && i < size) return i;
    if (padding == Padding::kReflect) return i < 0 ? -i : 2 * (size - 1) - i;
    if (padding == Padding::kReplicate) return i < 0 ? 0 : size - 1;
    return i < 0 ? i + size : i - size;
}

// Position positions.begin + i repeats element first + i * step.
struct PaddedRun {
    Range positions;
    int64_t first;
    int64_t step;
};

// Cuts `positions` into those before, on and after the elements. Some of the three may be empty.
constexpr std::array<PaddedRun, 3> padded_runs(Padding padding, int64_t size, Range positions) {
    const int64_t step =
        padding == Padding::kReflect ? -1 : (padding == Padding::kCircular ? 1 : 0);
    std::array<PaddedRun, 3> runs = {
        {{{positions.begin, 0}, 0, step}, {{0, size}, 0, 1}, {{size, positions.end}, 0, step}}};
    for (PaddedRun& run : runs) {
        run.positions = intersect(run.positions, positions);
        run.first = repeated_position(padding, size, run.positions.begin);
    }
    return runs;
}

}  // namespace convops::core
