// Pooling one axis after another, so a window of 5x5 takes 10 taps. An average's gradient is such a
// sum too, over the windows that hold a position. Each pass takes a box from the one before it, in
// cache, and skips the padding.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/families/pool/pool_passes.hpp"
#include "cpu/kernels/args/pool.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class SeparablePool {
public:
    struct Config {
        Dim lanes;  // kC, or kW for planes
        Kernel<AxisPoolArgs> kernel;
    };

    static Verdict check(const Request& request, const Config& config);

    SeparablePool(const Request& request, const Config& config);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    const Isa& isa() const { return *config_.kernel.isa; }
    LocalLayout layout() const { return {.lanes = config_.lanes, .dtype = isa().real_dtype()}; }
    Visits visits() const;
    Work work() const;
    double line_cycles(const PoolPass& pass, int64_t inner) const;

    Problem problem_;
    Config config_;
    CpuHardware cpu_;
    std::vector<PoolPass> passes_;
    InputStage input_;
    OutputStage output_;
    Partition partition_;
    std::array<Scratch::Reals, 2> values_;  // the passes write them by turns
    std::array<Scratch::Reals, 2> indices_;
    Scratch::Reals blocks_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
