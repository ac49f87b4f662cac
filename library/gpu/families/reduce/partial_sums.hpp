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

    // Writes the problem's result.
    void finish(const std::byte* partials, const Problem& problem, const Buffers& buffers,
                const Queue& queue) const;

    // Writes the plain sums.
    void finish(const std::byte* partials, void* result, const Queue& queue) const {
        run(partials, result, {}, {}, queue);
    }

private:
    int64_t block_width() const;
    void run(const std::byte* partials, void* result, const Fusion& fusion,
             const Coord& addend_strides, const Queue& queue) const;

    const Tensor& result_;
    Order order_;
    int64_t split_k_;
};

}  // namespace convops::gpu
