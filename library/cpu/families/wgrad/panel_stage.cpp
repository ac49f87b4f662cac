#include "cpu/families/wgrad/panel_stage.hpp"

namespace convops::cpu {

PanelStage::PanelStage(const Isa& isa, const Tensor& tensor, PanelForm form, int64_t width,
                       int64_t pair_distance, const Repeats& repeats)
    : isa_(isa),
      tensor_(tensor),
      form_(form),
      width_(width),
      pair_distance_(pair_distance),
      rows_(isa, tensor, {.dtype = isa.real_dtype()}, true, repeats),
      transposes_first_(
          form == PanelForm::kPanels &&
          (repeats.present() || (width % isa.lanes != 0 && tensor.strides[kC] != 1))) {}

double PanelStage::cycles(double elements) const {
    if (form_ == PanelForm::kRows) return rows_.cycles(elements);
    const double copying = elements * staging_cycles(isa_, tensor_, kC);
    if (form_ == PanelForm::kPairRows) return copying;
    const double partial_vectors = width_ % isa_.lanes != 0 ? elements / real(width_) : 0;
    return (pair_distance_ > 0 ? 2 : 1) * copying + partial_vectors;
}

// In words. It is even, since half of it is the step from a pixel to the next.
int64_t PanelStage::pair_row_pitch(int64_t channels) const {
    return friendly_pitch(round_up(round_up(channels, width_), isa_.lanes));
}

void PanelStage::reserve(Scratch& scratch, const Coord& largest) {
    if (form_ == PanelForm::kRows || transposes_first_) rows_.reserve(scratch, largest);
    if (form_ == PanelForm::kPanels) {
        panel_step_ = PanelBuffer::step_for(pixel_count(largest), width_, isa_.real_dtype());
        words_ = scratch.reserve_reals(isa_, ceil_div(largest[kC], width_) * panel_step_);
    } else if (form_ == PanelForm::kPairRows) {
        const int64_t pairs = pixel_count(largest) / largest[kW] * ceil_div(largest[kW], 2);
        words_ = scratch.reserve_reals(isa_, pairs * (pair_row_pitch(largest[kC]) + kMaxLanes));
    }
}

StagedPanels PanelStage::fetch(const View& operand, const Box& box, std::byte* scratch) const {
    if (form_ == PanelForm::kRows) return {rows_.fetch(operand, box, scratch), width_};
    if (form_ == PanelForm::kPairRows) return fetch_pair_rows(operand, box, scratch);
    return fetch_panels(transposes_first_ ? rows_.fetch(operand, box, scratch) : operand, box,
                        scratch);
}

StagedPanels PanelStage::fetch_panels(const View& operand, const Box& box,
                                      std::byte* scratch) const {
    const PanelBuffer panels{words_.in(scratch), box, width_, panel_step_};
    if (pixel_count(box.sizes()) > 0) stage_panels(isa_, operand, panels);
    if (pair_distance_ > 0) pair_up_panels(isa_, panels, pair_distance_);
    return {panels.panel(0), panel_step_};
}

StagedPanels PanelStage::fetch_pair_rows(const View& operand, const Box& box,
                                         std::byte* scratch) const {
    Coord sizes = box.sizes();
    sizes[kC] = pair_row_pitch(sizes[kC]) / 2;
    sizes[kW] = round_up(sizes[kW], 2);
    const Coord word_strides = dense_strides(sizes, Layout::kChannelsLast);
    Coord element_strides = word_strides;
    for (int64_t& stride : element_strides) stride *= 2;
    float* words = words_.in(scratch).floats();
    stage_pairs(isa_, operand, View::local(words, box, element_strides, DType::kBF16), box, kW);
    return {View::local(words, box, word_strides), width_};
}

}  // namespace convops::cpu
