// A tensor inside a stack never exists as a whole: each worker holds a few rows, and overwrites
// them with those of its next band. To be judged, each band gets memory of its own in the arena.
#pragma once

#include <map>

#include "graph/schedule/schedule.hpp"

namespace convops::graph {

// Where the rows of such a buffer then are. Neighbouring bands both hold the rows that their
// windows share, and no band holds one that nothing reads. All sizes are in elements.
struct BandCopies {
    int64_t samples = 0;
    int64_t row_size = 0;
    int64_t sample_stride = 0;
    std::vector<std::vector<int64_t>> row_offsets{};  // for each row of sample 0, of each copy
};

// Returns the copies of each buffer that it has moved. The kernels and their order stay the same.
std::map<int32_t, BandCopies> move_bands_to_arena(Schedule& schedule);

}  // namespace convops::graph
