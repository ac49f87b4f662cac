// The packed weights of an indirect GEMM. A panel holds up to nr result channels of a group:
//
//     for each span     its terms, [k / kr][nr][kr], with zeros past the last column and term
//     for each span     of codes, the sums of its weights, [nr]: borders use some spans only
//     the sum of those
//
// A step of several words is packed as that many rows of words, which are interleaved for a kernel
// that reads squares.
//
// A span is one tap. Codes may be multiplied by zeros, which cancel anything but a NaN. So where a
// tap would leave their words part empty, a span is a row of taps; and groups that are narrower
// than a vector merge into one, whose weights are zero off its diagonal.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/kernels/args/conv.hpp"

namespace convops::cpu {

// What the lanes of the micro-kernel hold.
enum class LaneLayout {
    kResultChannels,  // the broadcast kernels
    kSourceChannels,  // the dot kernel
    kGroups,          // the butterfly kernel
    kGroupsOfCodes,   // the narrow kernel for codes
};

struct IgemmKernel : Kernel<IgemmArgs> {
    LaneLayout lanes = LaneLayout::kResultChannels;

    bool spans_groups() const {
        return lanes == LaneLayout::kGroups || lanes == LaneLayout::kGroupsOfCodes;
    }

    int64_t word_terms() const { return ceil_div(kWordBytes, size_of(types.a)); }

    // The words of each lane that a step multiplies.
    int64_t step_words() const {
        return lanes == LaneLayout::kResultChannels ? shape.kr / word_terms() : 1;
    }
};

// Where a term of a column lies in a panel.
constexpr int64_t panel_place(const KernelShape& shape, int64_t term, int64_t column) {
    return (term / shape.kr * shape.nr + column) * shape.kr + term % shape.kr;
}

// A weight as a micro-kernel sees it: u8 is moved to s8. Without `weights`, each is one.
inline double weight_value(const void* weights, DType dtype, int64_t offset) {
    if (!weights) return 1;
    return load_element<double>(weights, dtype, offset) - (dtype == DType::kU8 ? kSignBit : 0);
}

class WeightPanels {
public:
    WeightPanels(const Problem& problem, const ConvGeometry& geometry, const IgemmKernel& kernel);

    // The result channels of a group, once it is merged.
    static int64_t merged_outputs(const Problem& problem, int64_t lanes);

    int64_t depth() const { return depth_; }  // the terms of a tap
    int64_t span_taps() const { return span_taps_; }
    int64_t spans() const { return spans_; }
    int64_t span_elements() const { return span_elements_; }

    int64_t count() const { return groups_ * per_group_; }
    int64_t element_bytes() const { return size_of(kernel_.types.b); }
    int64_t panel_elements() const { return panel_elements_; }
    int64_t panel_bytes() const { return panel_elements_ * element_bytes(); }

    // The weights' zero point needs a last panel of ones.
    int64_t stored_count() const;
    int64_t bytes() const { return stored_count() * panel_bytes(); }

    // Where the sums of a span's weights are in a panel, and those of all the spans, in bytes.
    int64_t sums_offset(int64_t span) const {
        return spans() * span_elements_ * element_bytes() + span * kernel_.shape.nr * kWordBytes;
    }
    int64_t total_offset() const { return sums_offset(spans() > 1 ? spans() : 0); }

    // The channels that some panels write, and those that they read.
    Range results(Range panels) const;
    Range sources(Range panels) const;
    int64_t source_bound(int64_t panels) const;

    // One call of the micro-kernel can take panels from `first` up to this one, with these steps.
    int64_t end_of_call(int64_t first) const;
    int64_t columns_per_panel() const { return std::min(outputs_, kernel_.shape.nr); }
    int64_t sources_per_panel() const { return per_group_ == 1 ? inputs_ : 0; }

    // `given` is the caller's problem, whose weights' shape does not depend on the image's.
    int64_t format(const Problem& given) const;
    double packing_cycles() const;
    void pack(const void* weights, int64_t panel, void* to) const;

private:
    enum class Packing { kByElement, kByFilters, kByTransposing, kByEncoding };

    Packing packing() const;
    int64_t place_in_span(int64_t channel, int64_t k) const;
    void add_sum(void* panel, int64_t span, int64_t column, double sum) const;
    void pack_words(const void* weights, int64_t panel, void* to) const;
    void interleave_words(void* panel) const;
    void pack_by_element(const void* weights, Range channels, void* to) const;
    void pack_by_filters(const View& from, int64_t columns, RealArray to) const;
    void pack_by_transposing(const View& from, int64_t columns, void* to) const;
    void pack_by_encoding(const View& from, int64_t columns, void* to) const;

    const Problem& problem_;
    const ConvGeometry& geometry_;
    const IgemmKernel& kernel_;
    // These three are after merging. A kernel that spans groups has those of a panel as one.
    int64_t outputs_;
    int64_t groups_;
    int64_t inputs_;
    int64_t per_group_;  // panels
    int64_t depth_;
    KernelShape word_shape_;  // the kernel's, with steps of one word
    int64_t span_taps_;
    int64_t spans_;
    int64_t span_elements_;
    int64_t panel_elements_;
};

}  // namespace convops::cpu
