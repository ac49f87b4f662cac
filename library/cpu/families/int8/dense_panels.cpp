#include "cpu/families/int8/dense_panels.hpp"

#include "cpu/families/checks.hpp"
#include "cpu/families/int8/panel_writer.hpp"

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

Int8Panels::Int8Panels(const Problem& problem, const Kernel<Int8ConvArgs>& kernel)
    : problem_(problem),
      geometry_(problem),
      shape_(kernel.shape),
      outputs_(merged_outputs(problem, kernel.isa->lanes)),
      groups_(problem.result().channels() / outputs_),
      inputs_(problem.source().channels() / groups_),
      panels_per_group_(ceil_div(outputs_, shape_.nr)),
      span_taps_(choose_span_taps(problem, shape_.kr)),
      spans_(problem.taps() / span_taps_),
      span_steps_(ceil_div(span_taps_ * inputs_, shape_.kr)) {}

Range Int8Panels::sources(Range panels) const {
    return {panels.begin / panels_per_group_ * inputs_,
            ceil_div(panels.end, panels_per_group_) * inputs_};
}

Range Int8Panels::results(Range panels) const {
    const auto first_of = [&](int64_t panel) {
        return panel / panels_per_group_ * outputs_ + panel % panels_per_group_ * shape_.nr;
    };
    return {first_of(panels.begin), first_of(panels.end)};
}

int64_t Int8Panels::end_of_call(int64_t panel) const {
    return panels_per_group_ == 1 ? count() : round_up(panel + 1, panels_per_group_);
}

int64_t Int8Panels::format(const Problem& given) const {
    return packed_format_id(given, "int8 panels",
                            {shape_.nr, shape_.kr, outputs_, span_taps_, stored_count()});
}

double Int8Panels::packing_cycles() const {
    constexpr double kWeightCycles = 1;
    return real(problem_.w.size()) * kWeightCycles + real(bytes()) / kCacheLineBytes;
}

void Int8Panels::pack(const void* weights, int64_t index, std::byte* to) const {
    const bool is_ones = index == count();
    const PanelWriter writer(to, panel_bytes(), shape_, is_ones ? nullptr : weights,
                             problem_.w.dtype);
    const Range channels = is_ones ? Range{0, columns_per_panel()} : results({index, index + 1});
    const int64_t depth = geometry_.source_per_group;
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
            const int32_t sum =
                writer.put(column, first_term + c % outputs_ / width * depth,
                           group.offset({0, c % width}) + tap_offset, group.strides[0], depth);
            if (spans_ > 1) writer.add_sum(sums_offset(span), column, sum);
            writer.add_sum(total_offset(), column, sum);
        }
    }
}

}  // namespace convops::cpu
