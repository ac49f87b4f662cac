// Forward and backward-data convolution with one group in each lane. A group with several inputs or
// outputs, as under a channel multiplier, is computed as one such convolution for each pair.
#pragma once

#include "cpu/families/conv/depthwise_box.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class DepthwiseConv {
public:
    using Config = Kernel<DepthwiseArgs>;

    static Verdict check(const Request& request, const Config& kernel);
    static TimeBound time_bound(const Request& request, const Config& kernel);

    DepthwiseConv(const Request& request, const Config& kernel);

    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue&) const { op_.pack(weights, packed); }
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    Work work(const Config& kernel, const CpuHardware& cpu) const;

    Problem problem_;
    bool unproven_;
    int64_t packed_format_;
    DepthwiseBox op_;
    Partition partition_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
