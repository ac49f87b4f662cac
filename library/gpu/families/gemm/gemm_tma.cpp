// What TMA adds to a GEMM: its limits, and its tensor maps.
#include "gpu/families/gemm/gemm.hpp"

namespace convops::gpu {
namespace {

// Just past the last window's origin, counted from the end of the source.
int64_t upper_corner(const AxisPhase& axis_phase, int64_t source_size) {
    return axis_phase.source_first + (axis_phase.count - 1) * axis_phase.source_step + 1 -
           source_size;
}

}  // namespace

bool GemmFamily::im2col_is_dense() const {
    return std::ranges::all_of(problem_.axes, [](const Axis& axis) {
        return axis.kernel == 1 && axis.stride == 1 && axis.pad == 0 && axis.in == axis.out;
    });
}

int GemmFamily::im2col_rank() const {
    if (im2col_is_dense()) return 0;
    if (problem_.axes[0] != Axis{}) return 5;
    return problem_.axes[1] != Axis{} ? 4 : 3;
}

Verdict GemmFamily::check_tma() const {
    // A copy that ran into the next group would multiply its values by zero, which spreads NaN.
    if (!is_gradient() && problem_.groups > 1 && source_.channels() != tap_channels()) {
        return refuse("needs channels per group in multiples of {}", tile().k);
    }
    if (im2col_is_dense()) return accept();
    const int64_t reach = int64_t{1} << im2col_bits(im2col_rank());
    const Range corners{-reach / 2, reach / 2};
    for (const Axis& axis : problem_.axes) {
        if (axis.stride > kMaxIm2colStep) return refuse("needs strides up to {}", kMaxIm2colStep);
        // CUTLASS takes neither this nor offsets with the top bit set, so they are not known to
        // work.
        if (axis.pad < 0) return refuse("needs padding that is not negative");
    }
    for (int64_t phase = 0; phase < phase_count(); ++phase) {
        const AxisPhases all = axis_phases(phase);
        for (int a = 0; a < 3; ++a) {
            if (!corners.contains(all[a].source_first) ||
                !corners.contains(upper_corner(all[a], problem_.source().dims[2 + a])) ||
                (all[a].taps - 1) * all[a].tap_step >= corners.end) {
                return refuse("needs windows and padding within {} pixels", corners.end);
            }
        }
    }
    return accept();
}

TensorShape GemmFamily::tiled_shape(int64_t channels, int64_t taps, int64_t rows, int64_t pitch,
                                    int lines) const {
    return {.byte_strides = {pitch / taps * element_bytes(), pitch * element_bytes()},
            .dims = {static_cast<int>(channels), static_cast<int>(taps), static_cast<int>(rows)},
            .rank = 3,
            .lines = lines,
            .element_bytes = static_cast<int>(element_bytes())};
}

TensorShape GemmFamily::im2col_shape(const GemmPhase& phase, const AxisPhases& axis_phases) const {
    const Coord& dims = problem_.source().dims;
    TensorShape shape = tiled_shape(problem_.groups * source_.channels(), 1, phase.pixel_count,
                                    source_.pitch(), is_gradient() ? tile().k : tile().m);
    if (im2col_is_dense()) return shape;
    shape.im2col = true;
    shape.rank = im2col_rank();
    for (int i = 0; i < shape.rank - 2; ++i) {
        const AxisPhase& along = axis_phases[2 - i];
        shape.dims[1 + i] = static_cast<int>(dims[4 - i]);
        shape.byte_strides[1 + i] = shape.byte_strides[i] * dims[4 - i];
        shape.lower[i] = static_cast<int>(along.source_first);
        shape.upper[i] = static_cast<int>(upper_corner(along, dims[4 - i]));
        shape.steps[i] = static_cast<int>(along.source_step);
    }
    shape.dims[shape.rank - 1] = static_cast<int>(dims[0]);
    return shape;
}

void GemmFamily::list_tma_phase(const Kernel<TmaGemmParams>& kernel, const Grid& grid,
                                const GemmParams& gemm, const AxisPhases& axis_phases,
                                const Launches& launches) const {
    const GemmPhase& phase = gemm.phases[0];
    const auto [first_tap, tap_steps] = weight_walk(axis_phases);
    TmaGemmParams params{.im2col_rank = im2col_rank(),
                         .tap_channels = static_cast<int>(tap_channels()),
                         .pixel_step = triple(axis_phases, &AxisPhase::source_step),
                         .tap_step = triple(axis_phases, &AxisPhase::tap_step),
                         .weight_tap_first = static_cast<int>(first_tap),
                         .gemm = gemm};
    for (int a = 0; a < 3; ++a) {
        const int64_t inner = a < 2 ? axis_phases[a + 1].taps * tap_steps[a + 1] : 0;
        params.tap_end[a] = static_cast<int>(axis_phases[a].taps * axis_phases[a].tap_step);
        params.weight_tap_step[a] = static_cast<int>(tap_steps[a]);
        params.weight_tap_carry[a] = static_cast<int>(tap_steps[a] - inner);
    }
    const TensorShape im2col = im2col_shape(phase, axis_phases);
    const TensorShape matrix =
        is_gradient() ? tiled_shape(problem_.groups * matrix_.channels(), 1, phase.pixel_count,
                                    matrix_.pitch(), tile().k)
                      : tiled_shape(source_.channels(), problem_.taps(),
                                    problem_.result().channels(), matrix_.pitch(), tile().n);
    launches.add(kernel, grid, params, [=](TmaGemmParams& bound, const Operands& operands) {
        bind(bound.gemm, operands);
        runtime::bind_context();
        bound.im2col = runtime::encode(im2col, bound.gemm.source);
        bound.matrix = runtime::encode(matrix, bound.gemm.matrix);
    });
}

}  // namespace convops::gpu
