// The weight gradient of a deformable convolution, as a box operation of WeightGradient. For each
// tap, a chunk's samples are a matrix, which the kernel of outer products multiplies by y.
//
// x must suit sampling, which WithSampleableInput sees to.
#pragma once

#include "cpu/families/deform/sample_stage.hpp"
#include "cpu/families/wgrad/panel_stage.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class DeformWeightGradient {
public:
    struct Config : Kernel<WgradArgs> {
        const SamplingKernels* sampling;
    };

    static Verdict check(const Request& request, const Config& kernel);

    DeformWeightGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu);

    Work work() const;
    int64_t chunk_pixels(const Partition& partition) const;
    void reserve(Scratch& scratch, const Partition& partition, const Coord& chunk);
    Verdict check_blocking() const { return samples_.check_blocking(); }
    int64_t block_sums() const { return block_rows_ * sums_pitch_; }
    Cycles cycles(const Partition& partition, const Coord& chunk, int64_t chunks) const;

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const;
    void finish(const Task& task, const GradientSums& sums) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    Box weights_of(const Task& task) const;

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    SampleStage samples_;
    PanelStage y_;
    int64_t block_rows_ = 0;
    int64_t sums_pitch_ = 0;  // a row has the columns of each tap in turn
    int64_t samples_pitch_ = 0;
    Scratch::Reals block_;
};

}  // namespace convops::cpu
