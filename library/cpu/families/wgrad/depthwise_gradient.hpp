// The weight gradient with one group in each lane. A block is some vectors of groups with all their
// taps. Under a channel multiplier, each pair of an input and an output makes blocks of its own.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class DepthwiseGradient {
public:
    using Config = Kernel<DepthwiseWgradArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    DepthwiseGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu);

    Work work() const;
    int64_t chunk_pixels(const Partition& partition) const;
    void reserve(Scratch& scratch, const Partition& partition, const Coord& chunk);
    int64_t block_floats() const;
    Cycles cycles(const Partition& partition, const Coord& chunk, int64_t chunks) const;

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const;
    void finish(const Task& task, const GradientSums& sums) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    // Of an input and an output of one group. Each is a copy of the partition.
    int64_t members() const {
        return problem_.x_channels_per_group() * problem_.y_channels_per_group();
    }
    int64_t x_member(const Task& task) const { return task.copy % problem_.x_channels_per_group(); }
    int64_t y_member(const Task& task) const { return task.copy / problem_.x_channels_per_group(); }

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    InputStage x_;
    InputStage y_;
    int64_t block_groups_ = 0;
    Scratch::Array<Segment> rows_;
};

}  // namespace convops::cpu
