// The weight gradient of narrow groups, with several groups across the lanes. A block is a few
// vectors of channels with all their taps.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class NarrowGradient {
public:
    using Config = Kernel<CorrelateArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    NarrowGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu);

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
    int64_t group_size() const { return problem_.x_channels_per_group(); }
    int64_t staged_pixels(const Coord& chunk) const;

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    int64_t block_channels_ = 0;
    Scratch::Array<float> staged_x_;
    Scratch::Array<float> staged_y_;
    Scratch::Array<Segment> segments_;
    Scratch::Array<int64_t> tap_offsets_;
};

}  // namespace convops::cpu
