// The weight gradient of few input channels. Here the lanes hold channels of y, and what is
// broadcast is a whole row of taps, which are adjacent in x. A block is some panels of y's
// channels.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/wgrad/panel_stage.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class FewInputsGradient {
public:
    using Config = Kernel<WgradArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    FewInputsGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu);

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
    int64_t row_size() const { return problem_.axes[2].kernel * problem_.x_channels_per_group(); }
    bool is_dilated() const { return problem_.axes[2].dilation > 1; }
    View stage_x(const void* data, const Box& held, std::byte* scratch) const;
    int64_t staged_pixels(const Coord& chunk) const;
    Box weights_of(const Task& task) const;
    View view_of(const Box& weights, float* sums) const;

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    PanelStage y_;
    int64_t block_channels_ = 0;
    Scratch::Array<float> staged_x_;
    Scratch::Array<float> joined_x_;
    Scratch::Array<Segment> segments_;
};

}  // namespace convops::cpu
