// Which elements of a tensor are judged.
#pragma once

#include "graph/verify/recorded_tensor.hpp"

namespace convops::graph {

// A small tensor is judged whole. Of any other come first some elements that are NaN or infinite,
// as those are that were never written, and then the corners. Next are diagonals that cross every
// position of every axis, so every channel and each border of a band. The rest is random, with a
// bias to the borders and to the edges of tiles.
class Sampler {
public:
    explicit Sampler(const RecordedTensor& tensor);

    // A row-major index, or nothing once there are enough. `work` is the elements that were read to
    // judge the earlier ones.
    std::optional<int64_t> next(int64_t work);

private:
    Shape dims_;
    int64_t size_;
    std::vector<int64_t> first_;
    Shape diagonal_steps_;
    int64_t longest_axis_ = 1;
    int64_t count_ = 0;
};

}  // namespace convops::graph
