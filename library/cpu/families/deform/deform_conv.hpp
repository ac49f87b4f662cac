// Deformable convolution, forward. For a box of pixels, a block of taps and channels is sampled
// into L2, and then goes through all the box's panels:
//
//     for each run of groups, and each block of their channels and taps
//       sample it, as [pixel][tap][channel]
//       for each few panels: the indirect GEMM's kernel, with a segment for each tap
//
// x must suit sampling, which WithSampleableInput sees to.
#pragma once

#include "cpu/data/output_stage.hpp"
#include "cpu/families/deform/sampled_panels.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class DeformConv : public SampledPanels {
public:
    DeformConv(const Request& request, const Config& config);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    struct Blocking {
        int64_t depth;   // the channels of one group in a block
        int64_t groups;  // several only where each has one panel
        int64_t taps;
        int64_t panels;  // of one call of the kernel

        int64_t channels() const { return groups * depth; }
    };

    class Worker;

    Blocking choose_blocking() const;
    int64_t visits() const;  // of each result, one for each block
    Work work() const;

    Blocking blocking_;
    int64_t samples_pitch_;
    OutputStage output_;
    Partition partition_;
    Scratch::Reals block_;
    Scratch::Array<int64_t> sample_offsets_;
    Scratch::Array<int64_t> sum_offsets_;
    Scratch::Array<Segment> segments_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
