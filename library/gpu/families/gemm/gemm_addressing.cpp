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

std::array<SourceAxis, 3> GemmFamily::source_axes() const {
    std::array<SourceAxis, 3> axes{};
    for (int a = 0, shift = 0; a < 3; ++a) {
        axes[a] = source_axis(a);
        if (axes[a].guard == 0) continue;
        axes[a].shift = shift;
        shift += field_bits(axes[a]);
        axes[a].guard = 1U << (shift - 1);
    }
    return axes;
}

int64_t GemmFamily::reach_bytes() const {
    return kMaxBufferBytes * (tile().stages_through_registers() ? 1 : tile().load_bytes);
}

Verdict GemmFamily::check_addressing() const {
    int bits = 0;
    for (int a = 0; a < 3; ++a) {
        const SourceAxis axis = source_axis(a);
        if (axis.guard != 0) bits += field_bits(axis);
    }
    const int most_bits = is_gradient() ? kGradientBorderBits : kGatherBorderBits;
    if (bits > most_bits) {
        return refuse("needs {} bits for its positions along padded axes, over the limit of {}",
                      bits, most_bits);
    }

    // A task's pixels start anywhere in an image. The last phase has the fewest to an image.
    int64_t image_pixels = 1;
    for (const AxisPhase& along : axis_phases(phase_count() - 1)) image_pixels *= along.count;
    const int64_t pixels =
        is_gradient() ? round_up(ceil_div(extents_.depth, split_k_), tile().k) : tile().m;
    Coord dims = problem_.source().dims;
    dims[0] = std::min(dims[0], ceil_div(pixels - 1, image_pixels) + 1);
    double source = real(source_.channels());
    for (const int i : {0, 2, 3, 4}) source += real(dims[i] - 1) * real(source_.strides()[i]);
    const int64_t lines = is_gradient() ? std::min(pixels, extents_.depth)
                                        : std::min<int64_t>(tile().n, extents_.columns);
    const double matrix = real(lines) * real(matrix_.pitch());
    if (std::max(source, matrix) * real(element_bytes()) > real(reach_bytes())) {
        return refuse("needs what one block reads of an operand within {} bytes", reach_bytes());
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

    // Only the low 32 bits of a stride count.
    const auto stride = [&](int dimension) -> int64_t {
        return static_cast<uint32_t>(source_.strides()[dimension] / piece_elements());
    };
    phase.source_first = static_cast<uint32_t>(
        d.source_first * stride(2) + h.source_first * stride(3) + w.source_first * stride(4));
    phase.pixel_source = phase.pixels.form({w.source_step * stride(4), h.source_step * stride(3),
                                            d.source_step * stride(2), stride(0)});
    phase.column_source = phase.columns.form(
        {1, w.tap_step * stride(4), h.tap_step * stride(3), d.tap_step * stride(2)});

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
