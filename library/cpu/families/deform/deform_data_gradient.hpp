// The gradients of a deformable convolution's input, offsets and mask. For a chunk of y's pixels
// and one tap, the indirect GEMM's kernel makes the gradients of the samples, which then go back to
// their corners.
//
// A sample may land anywhere, so a task has some channels of one whole image, and adds to them in a
// fixed order. The gradients of the offsets and the mask sum over channels: each task writes its
// share of an offset group's, and a second pass adds the shares up.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/families/deform/sampled_panels.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class DeformDataGradient : public SampledPanels {
public:
    DeformDataGradient(const Request& request, const Config& config);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    Work work() const;

    // A share has a plane of y's pixels for each channel of an offset group's offsets, and then of
    // its mask. That of group g from part p of the channels is number g + p, which no other has.
    int64_t share_reals() const { return 3 * problem_.taps() * share_pitch_; }
    int64_t shares() const { return problem_.offset_groups() + partition_.channel_parts() - 1; }
    Range channels_of(int64_t part) const;
    void add_shares(const Buffers& buffers, RealArray first_share, const Queue& queue) const;

    InputStage y_;
    InputStage x_;
    OutputStage output_;
    Partition partition_;
    int64_t gradients_pitch_;
    int64_t share_pitch_;
    Tiling chunks_;  // of one image of y
    Scratch::Reals gradients_;
    Scratch::Reals discarded_;
    Scratch::Array<int64_t> y_offsets_;
    Scratch::Array<int64_t> gradient_offsets_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
