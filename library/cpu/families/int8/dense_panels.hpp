// The packed weights of the int8 indirect GEMM. A panel holds up to nr result channels of a group:
//
//     for each span     its terms as words, [step][nr], with zeros up to a whole word
//     for each span     the sums of its weights, [nr]: borders use some spans only
//     the sum of those
//
// A span is one tap or, where that would leave words part empty, a row of taps. Groups that are
// narrower than a vector merge into one, whose weights are zero off its diagonal.
// For the narrow kernel, a panel is nr channels of several groups, in that kernel's order.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/int8/output.hpp"
#include "cpu/families/int8/panel_writer.hpp"

namespace convops::cpu {

class Int8Panels {
public:
    Int8Panels(const Problem& problem, const Kernel<Int8ConvArgs>& kernel, bool is_narrow);

    // The result channels of a group, once it is merged.
    static int64_t merged_outputs(const Problem& problem, int64_t lanes);

    bool is_narrow() const { return is_narrow_; }
    bool joins_rows() const { return span_taps_ > 1; }
    int64_t spans() const { return spans_; }
    int64_t span_steps() const { return span_steps_; }
    int64_t step_bytes() const { return shape_.nr * kWordBytes; }
    int64_t group_inputs() const { return inputs_; }

    int64_t count() const { return groups_ * panels_per_group_; }
    int64_t columns_per_panel() const { return std::min(outputs_, shape_.nr); }
    int64_t panel_bytes() const { return total_offset() + step_bytes(); }

    // The last of them may be a panel of ones, for the weights' zero point.
    int64_t stored_count() const { return count() + (needs_window_sums(problem_) ? 1 : 0); }
    int64_t bytes() const { return stored_count() * panel_bytes(); }

    // Offsets in a panel.
    int64_t words_offset(int64_t span) const { return span * span_steps_ * step_bytes(); }
    int64_t sums_offset(int64_t span) const { return words_offset(spans_) + span * step_bytes(); }
    int64_t total_offset() const { return sums_offset(spans_ > 1 ? spans_ : 0); }

    // The channels that some panels read, and write.
    Range sources(Range panels) const;
    Range results(Range panels) const;

    // One call of the micro-kernel takes the panels of a group, or groups of one panel each.
    int64_t end_of_call(int64_t panel) const;
    int64_t sources_per_panel() const { return panels_per_group_ == 1 ? inputs_ : 0; }

    int64_t format(const Problem& given) const;
    double packing_cycles() const;
    void pack(const void* weights, int64_t index, std::byte* to) const;

private:
    // Puts one tap's weights for result channel c, and returns their sum.
    int32_t put_tap(const PanelWriter& writer, int64_t c, int64_t first_term, int64_t offset,
                    int64_t step) const;

    const Problem& problem_;
    bool is_narrow_;
    ConvGeometry geometry_;
    KernelShape shape_;
    int64_t outputs_;  // these three are after merging
    int64_t groups_;
    int64_t inputs_;
    int64_t panels_per_group_;
    int64_t span_taps_;
    int64_t spans_;
    int64_t span_steps_;
};

}  // namespace convops::cpu
