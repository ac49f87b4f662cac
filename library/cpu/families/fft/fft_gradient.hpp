// The weight gradient by Fourier transforms: the correlation of blocks of x with those of y. The
// products are summed over a task's blocks at each point, and only the sums are transformed back.
//
// The pixels that WeightGradient deals out are blocks, and its channels are groups. Its columns
// count the parts of a group's filters, each of some channels of y by some of x.
#pragma once

#include "cpu/families/fft/block_transform.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class FftGradient {
public:
    using Config = FftConfig;

    static Verdict check(const Request& request, const Config& config) {
        return BlockTiling::check(request, config);
    }

    FftGradient(const Problem& problem, const Config& config, const CpuHardware& cpu);

    Work work() const;
    int64_t chunk_pixels(const Partition&) const { return kUnbounded; }  // a task is one chunk
    void reserve(Scratch& scratch, const Partition& partition, const Coord& chunk);
    void make_tables() { transform_.make_tables(); }
    int64_t block_sums() const { return groups_ * y_width_ * x_width_ * problem_.taps(); }
    Cycles cycles(const Partition& partition, const Coord& chunk, int64_t chunks) const;
    Accuracy accuracy() const { return tiling().accuracy(); }

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const;
    void finish(const Task& task, const GradientSums& sums) const;

private:
    const Isa& isa() const { return transform_.isa(); }
    const BlockTiling& tiling() const { return transform_.tiling(); }
    int64_t x_parts() const { return ceil_div(problem_.x_channels_per_group(), x_width_); }
    int64_t y_parts() const { return ceil_div(problem_.y_channels_per_group(), y_width_); }
    int64_t choose_width(int64_t channels) const;
    Cycles cycles(int64_t boxes, int64_t groups) const;
    Box weights_of(const Task& task) const;
    Spectra sum_spectra(const Task& task, const Buffers& buffers, std::byte* scratch) const;

    const Problem& problem_;
    const CpuHardware& cpu_;
    BlockTransform transform_;
    int64_t x_width_;  // the channels of a part
    int64_t y_width_;
    int64_t depth_;       // the blocks that are multiplied at once
    int64_t groups_ = 1;  // the most of a task
    Scratch::Reals x_spectra_;
    Scratch::Reals y_spectra_;
    Scratch::Reals sum_spectra_;
};

}  // namespace convops::cpu
