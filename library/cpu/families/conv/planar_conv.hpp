// A channels-first 1x1 convolution as the matrix product that it already is: the weights times the
// planes of an image. Pixels are in the lanes, so nothing is transposed. A task is a run of pixels
// by a band of result channels.
//
// It runs the broadcast kernel with the roles swapped: the kernel's pixels are result channels,
// each with its row of weights, and the kernel's panel is of pixels. So plain weights often serve
// as they are.
#pragma once

#include "core/catalog/instance.hpp"
#include "cpu/data/conv_geometry.hpp"
#include "cpu/data/staging.hpp"
#include "cpu/runtime/threads.hpp"

namespace convops::cpu {

class PlanarConv {
public:
    using Config = Kernel<IgemmArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    PlanarConv(const Request& request, const Config& kernel);

    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    int64_t images() const { return problem_.batch() * problem_.groups; }
    int64_t run_panels() const { return ceil_div(panels_, runs_); }

    // Packed weights are f32: [result channel][source channel], with this pitch.
    int64_t packed_pitch() const { return friendly_pitch(geometry_.source_per_group); }

    View weights_of(int64_t group, const void* data) const;
    void run_task(int64_t task, const Buffers& buffers, const OutputStage& output,
                  std::byte* scratch) const;

    const Problem& problem_;
    Config kernel_;
    ConvGeometry geometry_;
    bool packs_on_each_run_;
    int64_t threads_;
    bool direct_weights_;
    bool direct_result_;
    int64_t width_;
    int64_t panels_;  // of an image's pixels
    int64_t tiles_;   // of a group's result channels
    int64_t runs_ = 1;
    int64_t bands_ = 1;
    int64_t kc_ = 0;
    int64_t round_tiles_ = 0;  // whose weights stay in L2 while the panels pass over them
    Scratch::Array<float> staged_;
    Scratch::Array<float> sums_;
    Scratch::Array<int64_t> weight_offsets_;
    Scratch::Array<int64_t> sum_offsets_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
