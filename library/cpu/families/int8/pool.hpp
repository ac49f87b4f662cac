// Max and average pooling of codes, with any windows. Each row of results is cut into stretches
// whose windows have one shape, and each stretch is one call of the micro-kernel.
#pragma once

#include "cpu/families/int8/output.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class Int8Pool {
public:
    using Config = const Int8Kernels*;

    static Verdict check(const Request& request, Config kernels);

    Int8Pool(const Request& request, Config kernels);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Runner;

    struct Stretch {
        Range results;
        Window first;
        int64_t stride;  // from window to window
    };

    Cycles cycles() const;
    Work work() const;

    const Problem& problem_;
    const Int8Kernels& kernels_;
    CpuHardware cpu_;
    Int8Input input_;
    Int8Output output_;
    Partition partition_;
    Scratch::Array<Stretch> stretches_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
