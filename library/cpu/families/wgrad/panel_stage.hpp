// The input stage of the weight gradient's matrix products. It gives the micro-kernel a chunk of x
// or y as words, in panels as wide as one side of its tile.
#pragma once

#include "cpu/data/input_stage.hpp"

namespace convops::cpu {

enum class PanelForm {
    kRows,      // pixels of reals with all their channels, where they lie if they can
    kPanels,    // a copy in which each panel is contiguous. In bf16, every pixel starts a pair
    kPairRows,  // bf16 rows in which every other pixel starts a pair, for sums with no window
};

struct StagedPanels {
    View first;    // counts words
    int64_t step;  // from panel to panel
};

class PanelStage {
public:
    // `pair_distance` is the pixels between the two values of a pair, or zero for reals.
    PanelStage(const Isa& isa, const Tensor& tensor, PanelForm form, int64_t width,
               int64_t pair_distance, const Repeats& repeats = {});

    // Whether a kernel that reads whole panels could read the operand where it lies.
    static bool lies_in_rows(const Tensor& tensor, int64_t group_channels, int64_t width) {
        return tensor.dtype == real_dtype(tensor.dtype) && is_contiguous(tensor, kC) &&
               group_channels % width == 0;
    }

    PanelForm form() const { return form_; }
    double cycles(double elements) const;
    void reserve(Scratch& scratch, const Coord& largest);
    StagedPanels fetch(const View& operand, const Box& box, std::byte* scratch) const;

private:
    int64_t pair_row_pitch(int64_t channels) const;
    StagedPanels fetch_panels(const View& operand, const Box& box, std::byte* scratch) const;
    StagedPanels fetch_pair_rows(const View& operand, const Box& box, std::byte* scratch) const;

    const Isa& isa_;
    const Tensor& tensor_;
    PanelForm form_;
    int64_t width_;
    int64_t pair_distance_;
    InputStage rows_;
    bool transposes_first_;  // into rows, where the padding repeats or the panels are too narrow
    int64_t panel_step_ = 0;
    Scratch::Reals words_;
};

}  // namespace convops::cpu
