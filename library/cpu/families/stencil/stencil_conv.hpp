// Forward and backward-data convolution into a few channels for each group, with pixels in the
// lanes. The sums have the pitch of the staged planes, so a whole plane is one flat run of the
// micro-kernel, however short its rows are. What it makes between the rows is dropped.
#pragma once

#include "cpu/data/output_stage.hpp"
#include "cpu/families/stencil/window_planes.hpp"
#include "cpu/kernels/args/flat.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class StencilConv {
public:
    using Config = Kernel<StencilArgs>;

    static Verdict check(const Request& request, const Config& kernel);
    static TimeBound time_bound(const Request& request, const Config& kernel);

    StencilConv(const Request& request, const Config& kernel);

    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    int64_t sum_count(const Coord& box) const;
    Work work() const;
    void add_terms(StencilArgs args, std::span<const Segment> terms) const;
    void compute(const Box& box, const AxisPhases& phases, const Buffers& buffers,
                 std::byte* scratch) const;

    Problem problem_;
    Config kernel_;
    CpuHardware cpu_;
    ConvGeometry geometry_;
    int64_t packed_format_;  // reals, as [result channel / mr][source channel][tap][mr]
    WindowPlanes planes_;
    Partition partition_;  // its channels are groups
    Scratch::Reals sums_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
