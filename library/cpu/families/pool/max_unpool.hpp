// Unpooling and its gradient, which move values to and from the places that their indices name. An
// index may name any place in its plane, so a task that writes x has whole planes, or else a
// stretch of their pixels and all the indices that may land there.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/families/pool/index_bounds.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class MaxUnpool {
public:
    using Config = const Isa*;

    static Verdict check(const Request& request, const Isa* isa);

    MaxUnpool(const Request& request, const Isa* isa);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    Work work(int64_t threads) const;
    Cycles cycles() const;
    void compute(const Box& task, const Buffers& buffers, const std::byte* bounds,
                 std::byte* scratch) const;

    const Problem& problem_;
    const Isa& isa_;
    CpuHardware cpu_;
    Dim lanes_;
    bool moves_bits_;  // from operand to operand, so neither stage is used
    InputStage input_;
    OutputStage output_;
    Partition partition_;
    std::optional<IndexBounds> bounds_;  // if tasks that write x have parts of planes
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
