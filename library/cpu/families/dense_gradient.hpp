// The weight gradient of wide groups: for each tap, a matrix product over the pixels. A block is
// some channels of y by some of x, with all their taps.
#pragma once

#include "cpu/families/sweep.hpp"
#include "cpu/families/weight_gradient.hpp"

namespace convops::cpu {

class DenseGradient {
public:
    struct Config {
        // For few input channels: a whole row of taps lies across the lanes, as it does in x.
        bool few_inputs;
        Kernel<OuterCall> kernel;
    };

    static Verdict check(const Request& request, const Config& config);

    DenseGradient(const Request& request, const Config& config, int64_t workers, Scratch& scratch);

    int64_t blocks() const { return problem_.groups * row_blocks_ * column_blocks_; }
    int64_t block_floats() const;
    const Tiling& chunks() const { return chunks_; }
    double cycles() const;

    void sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
             const Destination* destination, std::byte* scratch) const;
    void finish(int64_t block, float* sums, const Destination& destination) const;

private:
    const Isa& isa() const { return *config_.kernel.isa; }
    int64_t block_rows() const { return ceil_div(problem_.y_channels_per_group(), row_blocks_); }
    int64_t block_columns() const;
    Box weights_of(int64_t block) const;
    View local_sums(const Box& weights, float* sums) const;
    View stage_x(const Buffers& buffers, const Box& pixels, Range channels,
                 std::byte* scratch) const;
    void sum_chunk(const Box& weights, Box pixels, const Buffers& buffers, const View& sums,
                   bool accumulate, std::byte* scratch) const;
    int64_t list_segments(const Box& pixels, const Coord& tap, const View& x, const View& y,
                          int64_t x_channel, Segment* segments) const;

    const Problem& problem_;
    Config config_;
    Tensor x_;
    std::array<Axis, 3> axes_;
    int64_t width_;
    int64_t panels_;  // of a group's x channels; for few inputs, one
    int64_t row_blocks_;
    int64_t column_blocks_;
    Tiling chunks_;
    int64_t staged_pixels_ = 0;
    Scratch::Array<float> staged_x_;
    Scratch::Array<float> staged_y_;
    Scratch::Array<Segment> segments_;
};

}  // namespace convops::cpu
