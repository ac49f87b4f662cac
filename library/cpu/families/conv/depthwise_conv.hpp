// Forward and backward-data convolution with one group in each lane. A group with several inputs or
// outputs, as under a channel multiplier, is computed as one such convolution for each pair.
#pragma once

#include "core/catalog/instance.hpp"
#include "cpu/data/conv_geometry.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/schedule/tiling.hpp"

namespace convops::cpu {

class DepthwiseConv {
public:
    using Config = Kernel<DepthwiseArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    DepthwiseConv(const Request& request, const Config& kernel);

    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    const Isa& isa() const { return *kernel_.isa; }
    int64_t pairs() const { return geometry_.source_per_group * geometry_.result_per_group; }
    bool reads_narrow() const;
    bool writes_narrow() const;
    int64_t block_channels() const;
    int64_t vector_floats() const { return problem_.taps() * isa().lanes; }

    // Packed weights are f32: [result member][source member][vector of groups][tap][lane].
    int64_t weights_offset(int64_t result_member, int64_t source_member, int64_t vector) const {
        const int64_t pair = result_member * geometry_.source_per_group + source_member;
        return (pair * vectors_ + vector) * vector_floats();
    }

    const Problem& problem_;
    Config kernel_;
    ConvGeometry geometry_;
    int64_t vectors_;
    bool direct_source_;
    bool direct_result_;
    Tiling tiling_;  // its channels count vectors of groups
    Scratch::Array<float> staged_;
    Scratch::Array<float> sums_;
    Scratch::Array<Segment> rows_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
