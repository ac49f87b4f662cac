// Forward and backward-data convolution as a matrix product with no im2col buffer: the kernel reads
// each pixel's taps where they lie, against a panel of packed weights.
//
// A task is a box of results by some panels. It is computed in passes, each of which is a set of
// pixels with a set of taps, so that no tap on padding is ever multiplied.
#pragma once

#include "core/catalog/instance.hpp"
#include "cpu/data/conv_geometry.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/schedule/tiling.hpp"

namespace convops::cpu {

class IgemmConv {
public:
    enum class Family {
        // A pass is the pixels that have the same taps, whose sums never leave the registers.
        kDense,
        // A pass is one tap, summed into memory. Small images keep full tiles at their borders,
        // and each panel of weights is read once.
        kByTap,
        kPointwise,   // one tap
        kFewInputs,   // the taps of a row are adjacent in the source, and make one segment
        kFewOutputs,  // the dot kernel
        kNarrow,      // the butterfly kernel
    };

    struct Config {
        Family family;
        Kernel<IgemmArgs> kernel;
        bool paired = false;  // the kernel takes source channels two at a time

        // The result channels of a panel.
        int64_t width() const;
    };

    static Verdict check(const Request& request, const Config& config);

    IgemmConv(const Request& request, const Config& config);

    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    struct Panel {
        Range results;
        Range sources;  // as group_depth_ counts them
    };

    const Isa& isa() const { return *config_.kernel.isa; }
    bool is(Family family) const { return config_.family == family; }
    Panel panel(int64_t index) const;
    View source_view(const void* source) const;
    int64_t panel_floats() const { return problem_.taps() * tap_floats_; }
    int64_t source_pitch(int64_t channels) const;
    bool should_pack_in_tasks(const Hardware& hardware) const;
    void choose_blocking(const Hardware& hardware, int64_t workers);
    bool writes_narrow() const;
    double multiply_cycles() const;
    double packing_cycles() const;
    void pack_panel(const void* weights, int64_t index, float* to) const;
    void pack_by_transposing(const void* weights, int64_t index, float* to) const;
    void pack_by_element(const void* weights, int64_t index, float* to) const;

    const Problem& problem_;
    Config config_;
    ConvGeometry geometry_;
    bool packs_on_each_run_;
    bool unproven_;
    int64_t threads_;
    int64_t alignment_;
    int64_t group_depth_;  // a group's source channels, or pairs of them
    int64_t width_;
    int64_t tap_floats_;
    int64_t panels_per_group_;
    int64_t panels_;
    bool direct_source_;
    bool direct_result_ = false;

    bool packs_in_tasks_ = false;
    Tiling tiling_;
    int64_t panel_blocks_ = 1;
    int64_t kc_ = 0;         // source channels for each kernel call
    int64_t nc_panels_ = 0;  // that stay in L2 through all the passes
    Scratch::Array<float> staged_;
    Scratch::Array<float> packed_;
    Scratch::Array<float> sums_;
    Scratch::Array<int64_t> source_offsets_;
    Scratch::Array<int64_t> sum_offsets_;
    Scratch::Array<Segment> segments_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
