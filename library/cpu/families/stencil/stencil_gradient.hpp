// The weight gradient of groups with a few channels of y, with pixels in the lanes. A block is all
// the weights of some groups.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/families/stencil/window_planes.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"
#include "cpu/kernels/args/flat.hpp"

namespace convops::cpu {

class StencilGradient {
public:
    using Config = Kernel<StencilGradientArgs>;

    static Verdict check(const Request& request, const Config&) {
        return WindowPlanes::check(request.problem);
    }

    StencilGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu);

    Work work() const;
    int64_t chunk_pixels(const Partition& partition) const;
    void reserve(Scratch& scratch, const Partition& partition, const Coord& chunk);
    int64_t block_sums() const { return block_groups_ * problem_.w.size() / problem_.groups; }
    Cycles cycles(const Partition& partition, Coord chunk, int64_t chunks) const;

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const;
    void finish(const Task& task, const GradientSums& sums) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    int64_t fitting_pixels() const;
    void add(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const;

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    WindowPlanes x_;
    InputStage y_;
    int64_t block_groups_ = 0;
};

}  // namespace convops::cpu
