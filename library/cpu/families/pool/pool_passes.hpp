// The passes that a pooling operation is taken apart into. Each pools one axis, or a few together.
#pragma once

#include "cpu/families/pool/pool_axis.hpp"

namespace convops::cpu {

// Of the axes that a pass joins to its own, a window has at most this many taps together.
inline constexpr int64_t kMostJoinedTaps = 16;

// Memory is prefetched well for only so many streams of taps.
inline constexpr int64_t kMostTapStreams = 16;

struct PoolPass : AxisRuns {
    // The sizes of the results that it makes from a source of these sizes, or the box of them.
    template <class Extents>
    Extents results_of(Extents source, const Extents& final_results) const {
        if (only_divides) return source;
        source[dim] = final_results[dim];
        for (const AxisRuns& axis : joined) source[axis.dim] = final_results[axis.dim];
        return source;
    }

    bool pools(Dim wanted) const;

    // The mean number of lines of taps that the joined axes give a result.
    double mean_lines() const;

    // The taps of a block, where a run's windows are made of blocks. Else all its taps.
    int64_t block_taps(const TapRun& run) const;

    // Whether one call of the kernel makes each result from its taps.
    bool writes_results_once() const;

    bool only_divides = false;  // so its results lie where its source does
    bool has_indices = false;
    std::vector<AxisRuns> joined{};  // outer axes, which it pools in the same visit
};

// For a kernel with the dimension `lanes` in its vectors, whose shape is given.
std::vector<PoolPass> list_pool_passes(const Problem& problem, Dim lanes, int64_t vector_lanes,
                                       int64_t tile_elements);

}  // namespace convops::cpu
