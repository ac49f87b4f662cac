// Max and average pooling of any windows, as a SeparableBox between the stages.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/families/pool/separable_box.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class SeparablePool {
public:
    using Config = SeparableBox::Config;

    static Verdict check(const Request& request, const Config& config);

    SeparablePool(const Request& request, const Config& config);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    const Isa& isa() const { return *config_.kernel.isa; }
    Visits visits() const;
    Work work() const;
    void compute(const Box& box, const Buffers& buffers, const OutputViews& views,
                 std::byte* scratch) const;

    Problem problem_;
    Config config_;
    CpuHardware cpu_;
    SeparableBox op_;
    InputStage input_;
    OutputStage output_;
    Partition partition_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
