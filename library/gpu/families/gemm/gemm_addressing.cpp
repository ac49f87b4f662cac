// The host's share of kernels/gemm/addressing: its linear forms, its fields, and its limits.
#include "gpu/families/gemm/gemm.hpp"

namespace convops::gpu {
namespace {

// Whether a window of the phase reaches outside a source of that size.
bool meets_padding(const AxisPhase& along, int64_t size) {
    const int64_t last = along.source_first + (along.count - 1) * along.source_step +
                         (along.taps - 1) * along.tap_step;
    return along.taps > 0 && (along.source_first < 0 || last >= size);
}

// With its guard.
int field_bits(const SourceAxis& axis) {
    return static_cast<int>(std::bit_width(static_cast<uint32_t>(axis.moving_count - 1))) + 1;
}

// A bound on how far `pixels` consecutive ones lie from their first, wherever they start. The axes
// come innermost first. On 5 rows of 8 pixels, a run of 20 takes at most 3 steps to a new row, and
// each moves by the row's step less 8 of the pixel's.
double run_reach(const std::array<int64_t, 4>& counts, const std::array<int64_t, 4>& steps,
                 int64_t pixels) {
    const int64_t last = counts[0] * counts[1] * counts[2] * counts[3] - 1;
    double reach = 0;
    double inner_end = 0;
    for (int64_t i = 0, place = 1; i < 4; place *= counts[i++]) {
        if (counts[i] == 1) continue;
        const int64_t carries = std::min(ceil_div(pixels - 1, place), last / place);
        reach += real(carries) * std::abs(real(steps[i]) - inner_end);
        inner_end = real(counts[i]) * real(steps[i]);
    }
    return reach;
}

}  // namespace

// The axis without its field's place. Its guard says only whether it needs one.
SourceAxis GemmFamily::source_axis(int a) const {
    const Axis& axis = problem_.axes[a];
    const int64_t size = problem_.source().dims[2 + a];
    SourceAxis found{.size = static_cast<int>(size), .moving_count = 1};
    for (int64_t phase = 0; phase < phases_along(axis); ++phase) {
        const AxisPhase along = axis_phase(axis, phase);
        found.fixed_step = static_cast<int>(is_gradient() ? along.tap_step : along.source_step);
        found.moving_step = Divisor(is_gradient() ? along.source_step : along.tap_step);
        found.moving_count = std::max(found.moving_count,
                                      static_cast<int>(is_gradient() ? along.count : along.taps));
        if (meets_padding(along, size)) found.guard = 1;
    }
    return found;
}

// The end of the terms is marked as padding is, so one axis has a field even if none is padded.
std::array<SourceAxis, 3> GemmFamily::guarded_axes() const {
    std::array axes = {source_axis(0), source_axis(1), source_axis(2)};
    if (std::ranges::none_of(axes, &SourceAxis::guard)) {
        std::ranges::min_element(axes, {}, &SourceAxis::moving_count)->guard = 1;
    }
    return axes;
}

std::array<SourceAxis, 3> GemmFamily::source_axes() const {
    std::array<SourceAxis, 3> axes = guarded_axes();
    int shift = 0;
    for (SourceAxis& axis : axes) {
        if (axis.guard == 0) continue;
        axis.shift = shift;
        shift += field_bits(axis);
        axis.guard = 1U << (shift - 1);
    }
    return axes;
}

// In pieces. It wraps, since a step that is never taken may be any size.
int64_t GemmFamily::source_offset(int dimension, int64_t position) const {
    const auto stride = static_cast<uint64_t>(source_.strides()[dimension] / piece_elements());
    return static_cast<int64_t>(position * stride);
}

// Along the width, the height, the depth and the batch.
std::array<int64_t, 4> GemmFamily::pixel_steps(const AxisPhases& axis_phases) const {
    const auto& [d, h, w] = axis_phases;
    return {source_offset(4, w.source_step), source_offset(3, h.source_step),
            source_offset(2, d.source_step), source_offset(0, 1)};
}

// In pieces.
int64_t GemmFamily::matrix_reach() const {
    return tile().stages_through_registers() ? kMaxBufferBytes / tile().load_bytes : kMaxIndex;
}

// What the offsets of a task with that many pixels need, as a share of what they can count.
double GemmFamily::offset_range_used(int64_t pixels) const {
    double source = 0;
    for (int64_t phase = 0; phase < phase_count(); ++phase) {
        const AxisPhases all = axis_phases(phase);
        const auto& [d, h, w] = all;
        double window = real(source_.channels() / piece_elements());
        for (int a = 0; a < 3; ++a) {
            window += real((all[a].taps - 1) * all[a].tap_step) * real(source_offset(2 + a, 1));
        }
        const double run =
            run_reach({w.count, h.count, d.count, problem_.batch()}, pixel_steps(all), pixels);
        source = std::max({source, window, run});
    }
    const int64_t lines = is_gradient() ? std::min(pixels, extents_.depth)
                                        : std::min<int64_t>(tile().n, extents_.columns);
    const double matrix = real(lines) * real(matrix_.pitch() / piece_elements());
    return std::max(source / real(kMaxIndex), matrix / real(matrix_reach()));
}

Verdict GemmFamily::check_addressing() const {
    int bits = 0;
    for (const SourceAxis& axis : guarded_axes()) bits += axis.guard != 0 ? field_bits(axis) : 0;
    const int most_bits = is_gradient() ? kGradientBorderBits : kGatherBorderBits;
    if (bits > most_bits) {
        return refuse("needs {} bits for its positions along padded axes, over the limit of {}",
                      bits, most_bits);
    }
    const int64_t pixels =
        is_gradient() ? round_up(ceil_div(extents_.depth, split_k_), tile().k) : tile().m;
    if (offset_range_used(pixels) > 1) {
        return refuse("needs what one block reads within {} and {} bytes of its two operands",
                      kMaxIndex * tile().load_bytes, matrix_reach() * tile().load_bytes);
    }
    return accept();
}

// In taps of the whole kernel.
GemmFamily::WeightWalk GemmFamily::weight_walk(const AxisPhases& axis_phases) const {
    WeightWalk walk{};
    for (int64_t a = 2, taps = 1; a >= 0; taps *= problem_.axes[a--].kernel) {
        walk.first += axis_phases[a].weight_first * taps;
        // A step that is never taken could overflow.
        walk.steps[a] = axis_phases[a].taps > 1 ? axis_phases[a].weight_step * taps : 0;
    }
    return walk;
}

GemmPhase GemmFamily::phase_of(const AxisPhases& axis_phases,
                               const std::array<SourceAxis, 3>& axes) const {
    const auto& [d, h, w] = axis_phases;
    const int64_t pixels = problem_.batch() * d.count * h.count * w.count;
    const int64_t tap_pieces = tap_channels() / piece_elements();
    const int64_t columns = d.taps * h.taps * w.taps * tap_pieces;
    const int64_t step = is_gradient() ? tile().k : tile().k / piece_elements();
    GemmPhase phase{.pixels = MixedRadix({w.count, h.count, d.count}),
                    .columns = MixedRadix({tap_pieces, w.taps, h.taps}),
                    .pixel_count = static_cast<int>(pixels),
                    .column_count = static_cast<int>(columns),
                    .steps_per_split = static_cast<int>(
                        ceil_div(is_gradient() ? pixels : columns, split_k_ * step)),
                    .source_origin = triple(axis_phases, &AxisPhase::source_first),
                    .result_origin = triple(axis_phases, &AxisPhase::result_first)};

    for (int a = 0; a < 3; ++a) {
        phase.source_first += source_offset(2 + a, axis_phases[a].source_first);
    }
    phase.pixel_steps = pixel_steps(axis_phases);
    phase.pixel_source = phase.pixels.form(phase.pixel_steps);
    phase.column_source =
        phase.columns.form({1, source_offset(4, w.tap_step), source_offset(3, h.tap_step),
                            source_offset(2, d.tap_step)});

    // A gather's one subtraction must lower a word's first half, and raise its second.
    const int64_t unit = is_gradient() ? 1 : 1 - (1 << kGatherBorderBits);
    const auto field = [&](int a) { return axes[a].guard != 0 ? unit << axes[a].shift : 0; };
    phase.moving_fields = is_gradient() ? phase.pixels.form({field(2), field(1), field(0), 0})
                                        : phase.columns.form({0, field(2), field(1), field(0)});

    const auto [first_tap, tap_steps] = weight_walk(axis_phases);
    phase.weight_first = static_cast<uint32_t>(first_tap * tap_pieces);
    phase.column_weight = phase.columns.form(
        {1, tap_steps[2] * tap_pieces, tap_steps[1] * tap_pieces, tap_steps[0] * tap_pieces});
    return phase;
}

// Those of one launch. Returns how many they are.
int64_t GemmFamily::set_phases(GemmPhases& phases, int64_t first) const {
    const int64_t count = std::min(phases_per_launch(), phase_count() - first);
    const std::array<SourceAxis, 3> axes = source_axes();
    for (int64_t i = 0; i < count; ++i) {
        phases[i] = phase_of(axis_phases(first + i), axes);
        phases[i].weight_sums_at = weight_sums_at(first + i);
    }
    return count;
}

}  // namespace convops::gpu
