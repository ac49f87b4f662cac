// The weight gradient of narrow groups, with several groups across the lanes. A block is a few
// vectors of channels with all their taps.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class NarrowGradient {
public:
    using Config = Kernel<CorrelateArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    NarrowGradient(const Request& request, const Config& kernel, int64_t workers, Scratch& scratch);

    int64_t blocks() const { return ceil_div(problem_.x.channels(), width_); }
    int64_t block_floats() const { return group_size_ * problem_.taps() * width_; }
    const Tiling& chunks() const { return chunks_; }
    double cycles() const;

    void sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
             const OutputStage* output, std::byte* scratch) const;
    void finish(int64_t block, float* sums, const OutputStage& output) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    Range channels_of(int64_t block) const {
        return {block * width_, std::min((block + 1) * width_, problem_.x.channels())};
    }

    const Problem& problem_;
    Config kernel_;
    int64_t group_size_;
    int64_t width_;
    Tiling chunks_;
    int64_t staged_pixels_ = 0;
    Scratch::Array<float> staged_x_;
    Scratch::Array<float> staged_y_;
    Scratch::Array<Segment> segments_;
    Scratch::Array<int64_t> tap_offsets_;
};

}  // namespace convops::cpu
