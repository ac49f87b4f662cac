// A result whose sums are split among blocks. Each split writes a dense f32 copy of it to the
// workspace, and one more kernel adds the copies in order and applies the epilogue.
#pragma once

#include "gpu/families/direct.hpp"
#include "gpu/params/sum.hpp"

namespace convops::gpu {

class PartialSums {
public:
    using Order = std::array<int, 5>;  // the dimensions of a copy, outermost first
    static constexpr Order kChannelsLast = {0, 2, 3, 4, 1};

    PartialSums(const Tensor& result, const Order& order, int64_t split_k)
        : result_(result), order_(order), split_k_(split_k) {}

    int64_t bytes() const;
    double seconds(const GpuHardware& gpu) const;

    // The partial sums start the workspace. These write the problem's result, or its bias gradient.
    void list_result(const Problem& problem, const Launches& launches) const;
    void list_bias(const Launches& launches) const;

private:
    int64_t block_width() const;
    SumPartialsParams params(const Coord& addend_strides) const;
    Grid grid() const;

    const Tensor& result_;
    Order order_;
    int64_t split_k_;
};

}  // namespace convops::gpu
