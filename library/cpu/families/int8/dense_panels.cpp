#include "cpu/families/int8/dense_panels.hpp"

#include "cpu/families/checks.hpp"

namespace convops::cpu {
namespace {

// The taps of a row lie end to end in a channels-last source that has one group and no dilation.
int64_t choose_span_taps(const Problem& problem, int64_t kr) {
    const Axis& row = problem.axes[2];
    const int64_t inputs = problem.source().channels();
    const bool joins = !problem.writes_x() && problem.groups == 1 && row.dilation == 1 &&
                       inputs % kr != 0 && inputs < kFewChannels;
    return joins ? row.kernel : 1;
}

}  // namespace

int64_t Int8Panels::merged_outputs(const Problem& problem, int64_t lanes) {
    const int64_t outputs = problem.result().channels() / problem.groups;
    int64_t merged = std::clamp<int64_t>(lanes / outputs, 1, problem.groups);
    while (problem.groups % merged != 0) --merged;
    return merged * outputs;
}

Int8Panels::Int8Panels(const Problem& problem, const Kernel<Int8ConvArgs>& kernel, bool is_narrow)
    : problem_(problem),
      is_narrow_(is_narrow),
      geometry_(problem),
      shape_(kernel.shape),
      outputs_(is_narrow ? shape_.nr : merged_outputs(problem, kernel.isa->lanes)),
      groups_(ceil_div(problem.result().channels(), outputs_)),
      inputs_(is_narrow ? shape_.nr : problem.source().channels() / groups_),
      panels_per_group_(ceil_div(outputs_, shape_.nr)),
      span_taps_(choose_span_taps(problem, shape_.kr)),
      spans_(problem.taps() / span_taps_),
      span_steps_(
          ceil_div(is_narrow ? geometry_.source_per_group : span_taps_ * inputs_, shape_.kr)) {}

Range Int8Panels::sources(Range panels) const {
    return {
        panels.begin / panels_per_group_ * inputs_,
        std::min(ceil_div(panels.end, panels_per_group_) * inputs_, problem_.source().channels())};
}

Range Int8Panels::results(Range panels) const {
    const auto first_of = [&](int64_t panel) {
        return panel / panels_per_group_ * outputs_ + panel % panels_per_group_ * shape_.nr;
    };
    return {first_of(panels.begin), std::min(first_of(panels.end), problem_.result().channels())};
}

int64_t Int8Panels::end_of_call(int64_t panel) const {
    return panels_per_group_ == 1 ? count() : round_up(panel + 1, panels_per_group_);
}

int64_t Int8Panels::format(const Problem& given) const {
    return packed_format_id(given, is_narrow_ ? "int8 narrow" : "int8 dense",
                            {shape_.nr, shape_.kr, outputs_, span_taps_, stored_count()});
}

double Int8Panels::packing_cycles() const {
    constexpr double kWeightCycles = 1;
    return real(problem_.w.size()) * kWeightCycles + real(bytes()) / kCacheLineBytes;
}

int32_t Int8Panels::put_tap(const PanelWriter& writer, int64_t c, int64_t first_term,
                            int64_t offset, int64_t step) const {
    const int64_t depth = geometry_.source_per_group;
    const int64_t merged = c % outputs_;
    const int64_t first_input = merged / geometry_.result_per_group * depth;
    if (!is_narrow_) {
        return writer.put(merged % shape_.nr, first_term + first_input, offset, step, depth);
    }
    const int64_t kr = shape_.kr;
    const int64_t lane = merged / kr;
    int32_t sum = 0;
    for (int64_t i = 0; i < depth; i += kr) {
        const int64_t input = first_input + i;
        sum += writer.put(merged % kr * (shape_.nr / kr) + lane,
                          first_term + (input / kr ^ lane) * kr + input % kr, offset + i * step,
                          step, std::min(kr, depth));
    }
    return sum;
}

void Int8Panels::pack(const void* weights, int64_t index, std::byte* to) const {
    const bool is_ones = index == count();
    const PanelWriter writer(to, panel_bytes(), shape_, is_ones ? nullptr : weights,
                             problem_.w.dtype);
    const Range channels = is_ones ? Range{0, columns_per_panel()} : results({index, index + 1});
    const int64_t width = geometry_.result_per_group;
    Tensor taps = problem_.w;
    taps.dims[0] = taps.dims[1] = 1;
    for (int64_t tap = 0; tap < problem_.taps(); ++tap) {
        const int64_t span = tap / span_taps_;
        const int64_t first_term = span * span_steps_ * shape_.kr + tap % span_taps_ * inputs_;
        const int64_t tap_offset = taps.offset(taps.coord(tap));
        for (int64_t c = channels.begin; c < channels.end; ++c) {
            const View group = geometry_.group_weights(problem_.w, weights, c / width);
            const int64_t column = c - channels.begin;
            const int32_t sum = put_tap(
                writer, c, first_term, group.offset({0, c % width}) + tap_offset, group.strides[0]);
            if (spans_ > 1) writer.add_sum(sums_offset(span), column, sum);
            writer.add_sum(total_offset(), column, sum);
        }
    }
}

}  // namespace convops::cpu
