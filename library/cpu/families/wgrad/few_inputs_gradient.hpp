// The weight gradient of few input channels. Here the lanes hold channels of y, and what is
// broadcast is a whole row of taps, which are adjacent in x. A block is some panels of y's
// channels.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class FewInputsGradient {
public:
    using Config = Kernel<WgradArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    FewInputsGradient(const Request& request, const Config& kernel, int64_t workers,
                      Scratch& scratch);

    int64_t blocks() const {
        return problem_.groups * ceil_div(problem_.y_channels_per_group(), block_width_);
    }
    int64_t block_floats() const {
        return problem_.taps() * problem_.x_channels_per_group() * block_width_;
    }
    const Tiling& chunks() const { return chunks_; }
    double cycles() const;

    void sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
             const OutputStage* output, std::byte* scratch) const;
    void finish(int64_t block, float* sums, const OutputStage& output) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    int64_t row_size() const { return problem_.axes[2].kernel * problem_.x_channels_per_group(); }
    Box weights_of(int64_t block) const;
    View local_sums(const Box& weights, float* sums) const;

    const Problem& problem_;
    Config kernel_;
    int64_t width_;
    int64_t block_width_;
    Tiling chunks_;
    int64_t x_pixels_;
    int64_t y_step_;
    Scratch::Array<float> staged_x_;
    Scratch::Array<float> staged_y_;
    Scratch::Array<Segment> segments_;
};

}  // namespace convops::cpu
