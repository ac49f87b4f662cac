// The weight gradient of depthwise layers and narrow groups, with groups across the lanes. A block
// is a few vectors of channels with all their taps. Under a channel multiplier, each pair of an
// input and an output of a group makes blocks of its own.
#pragma once

#include "cpu/families/sweep.hpp"
#include "cpu/families/weight_gradient.hpp"

namespace convops::cpu {

class GroupedGradient {
public:
    // A tile of one vector has one group in each lane; wider ones have a narrow group in several.
    struct Config {
        Kernel<CorrelateCall> kernel;

        bool is_narrow() const { return kernel.tile.vectors > 1; }
    };

    static Verdict check(const Request& request, const Config& config);

    GroupedGradient(const Request& request, const Config& config, int64_t workers,
                    Scratch& scratch);

    int64_t blocks() const { return pairs_ * ceil_div(channels_, width_); }
    int64_t block_floats() const { return group_size_ * problem_.taps() * width_; }
    const Tiling& chunks() const { return chunks_; }
    double cycles() const;

    void sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
             const Destination* destination, std::byte* scratch) const;
    void finish(int64_t block, float* sums, const Destination& destination) const;

private:
    struct Part {
        Range channels;
        int64_t x_member;
        int64_t y_member;
    };

    const Isa& isa() const { return *config_.kernel.isa; }
    Part part_of(int64_t block) const;

    const Problem& problem_;
    Config config_;
    int64_t group_size_;  // in lanes
    int64_t x_members_;   // of a group, that are taken one at a time
    int64_t y_members_;
    int64_t pairs_;
    int64_t channels_;  // across the lanes of all the blocks of a pair
    int64_t width_;
    Tiling chunks_;
    int64_t staged_pixels_ = 0;
    Scratch::Array<float> staged_x_;
    Scratch::Array<float> staged_y_;
    Scratch::Array<Segment> segments_;
    Scratch::Array<int64_t> tap_offsets_;
};

}  // namespace convops::cpu
