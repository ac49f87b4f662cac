// The weight gradient with one group in each lane. A block is some vectors of groups with all their
// taps. Under a channel multiplier, each pair of an input and an output makes blocks of its own.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class DepthwiseGradient {
public:
    using Config = Kernel<DepthwiseArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    DepthwiseGradient(const Request& request, const Config& kernel, int64_t workers,
                      Scratch& scratch);

    int64_t blocks() const { return pairs() * ceil_div(problem_.groups, width_); }
    int64_t block_floats() const { return problem_.taps() * width_; }
    const Tiling& chunks() const { return chunks_; }
    double cycles() const;

    void sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
             const OutputStage* output, std::byte* scratch) const;
    void finish(int64_t block, float* sums, const OutputStage& output) const;

private:
    struct Part {
        Range groups;
        int64_t x_member;
        int64_t y_member;
    };

    const Isa& isa() const { return *kernel_.isa; }
    int64_t pairs() const {
        return problem_.x_channels_per_group() * problem_.y_channels_per_group();
    }
    Part part_of(int64_t block) const;
    View fetch(const Tensor& tensor, bool is_direct, const void* data, int64_t member,
               const Box& box, float* room) const;
    void sum_chunk(const View& x, const Box& reach, const View& y, const Box& pixels, float* sums,
                   Segment* rows) const;

    const Problem& problem_;
    Config kernel_;
    bool direct_x_;
    bool direct_y_;
    int64_t width_;
    Tiling chunks_;
    Scratch::Array<float> staged_x_;
    Scratch::Array<float> staged_y_;
    Scratch::Array<Segment> rows_;
};

}  // namespace convops::cpu
