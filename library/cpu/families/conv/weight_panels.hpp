// The packed weights of an indirect GEMM: [panel][tap][the micro-kernel's own order], with zeros
// past the last column and the last source channel.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/kernels/args/conv.hpp"

namespace convops::cpu {

// What the lanes of the micro-kernel hold.
enum class LaneLayout {
    kResultChannels,  // the broadcast kernel
    kSourceChannels,  // the dot kernel
    kGroups,          // the butterfly kernel
};

struct IgemmKernel : Kernel<IgemmArgs> {
    LaneLayout lanes = LaneLayout::kResultChannels;
};

class WeightPanels {
public:
    WeightPanels(const Problem& problem, const ConvGeometry& geometry, const IgemmKernel& kernel);

    int64_t count() const { return count_; }
    int64_t tap_elements() const { return tap_elements_; }
    int64_t panel_elements() const { return problem_.taps() * tap_elements_; }
    int64_t element_bytes() const { return size_of(kernel_.types.b); }
    int64_t panel_bytes() const { return panel_elements() * element_bytes(); }
    int64_t bytes() const { return count_ * panel_bytes(); }

    // The channels that some panels write, and those that they read.
    Range results(Range panels) const;
    Range sources(Range panels) const;
    int64_t source_bound(int64_t panels) const;

    // One call of the micro-kernel can take panels from `first` up to this one, with these steps.
    int64_t end_of_call(int64_t first) const;
    int64_t columns_per_panel() const;
    int64_t sources_per_panel() const;

    // `given` is the caller's problem, whose weights' shape does not depend on the image's.
    int64_t format(const Problem& given) const;
    double packing_cycles() const;
    void pack(const void* weights, int64_t panel, void* to) const;

private:
    bool spans_groups() const { return kernel_.lanes == LaneLayout::kGroups; }
    void pack_by_transposing(const void* weights, int64_t panel, void* to) const;
    void pack_by_element(const void* weights, int64_t panel, void* to) const;
    void pack_by_chunks(const void* weights, int64_t panel, float* to) const;
    bool packs_by_element() const;
    bool packs_by_chunks() const;

    const Problem& problem_;
    const ConvGeometry& geometry_;
    const IgemmKernel& kernel_;
    int64_t tap_elements_;
    int64_t per_group_;
    int64_t count_;
};

}  // namespace convops::cpu
