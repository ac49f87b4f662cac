// Max and average pooling in both directions, a row of results at a time. The backward directions
// gather too, so no result is written twice.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/families/pool/pool_axis.hpp"
#include "cpu/kernels/args/pool.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class Pool {
public:
    struct Config {
        bool planar;  // the lanes hold pixels of a row, rather than channels
        Kernel<PoolArgs> kernel;
    };

    static Verdict check(const Request& request, const Config& config);
    static TimeBound time_bound(const Request& request, const Config& config);

    Pool(const Request& request, const Config& config);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    const Isa& isa() const { return *config_.kernel.isa; }
    Dim lane_dim() const { return config_.planar ? kW : kC; }
    bool writes_indices_in_place() const;
    int64_t pixels_per_vector() const;
    int64_t halo_pixels() const;
    Work work() const;
    Cycles cycles() const;

    const Problem& problem_;
    Config config_;
    CpuHardware cpu_;
    PoolOp op_;
    std::array<PoolAxis, 3> axes_;
    InputStage input_;
    OutputStage output_;
    Partition partition_;
    Scratch::Array<std::byte> indices_;  // laid out as the staged values beside them
    Scratch::Array<PoolTap> rows_;
    Scratch::Array<PoolTap> plane_rows_;  // the same in one plane
    Scratch::Array<PoolTap> column_taps_;
    Scratch::Array<PoolRun> runs_;
    Scratch::Array<LaneTaps> lane_taps_;
    Scratch::Array<PoolVector> vectors_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
