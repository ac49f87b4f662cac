// Pooling gradients that visit each element of y once, whatever the window. A maximum's goes to its
// index. An average's fills its window, if no two windows overlap.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class ScatterGradient {
public:
    using Config = const Isa*;

    static Verdict check(const Request& request, Config isa);

    ScatterGradient(const Request& request, Config isa);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    Work work() const;
    Box readers_of(Box box) const;
    Range window_in(const Box& box, int a, int64_t position) const;
    bool windows_tile_x() const;
    void add_at_indices(const View& y, const View& indices, const Box& readers, const View& sums,
                        const Box& box, std::byte* scratch) const;
    void fill_windows(const View& y, const Box& readers, const View& sums, const Box& box) const;
    void compute(const Box& box, const Buffers& buffers, std::byte* scratch) const;

    const Problem& problem_;
    const Isa& isa_;
    CpuHardware cpu_;
    Dim lanes_;
    InputStage input_;
    OutputStage output_;
    Partition partition_;
    Scratch::Array<Range> columns_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
