// What the persistent GEMM adds: TMA's limits, and its tensor maps.
#include "gpu/families/gemm/gemm.hpp"

namespace convops::gpu {
namespace {

// Just past the last window's origin, counted from the end of the source.
int64_t upper_corner(const AxisPhase& axis_phase, int64_t source_size) {
    return axis_phase.source_first + (axis_phase.count - 1) * axis_phase.source_step + 1 -
           source_size;
}

TensorShape matrix_shape(const void* data, int64_t channels, int64_t taps, int64_t rows,
                         int64_t pitch, int lines) {
    constexpr int64_t kElementBytes = 2;
    return {.data = data,
            .byte_strides = {pitch / taps * kElementBytes, pitch * kElementBytes},
            .dims = {static_cast<int>(channels), static_cast<int>(taps), static_cast<int>(rows)},
            .rank = 3,
            .lines = lines};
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
        return refuse("needs channels per group in multiples of {}", kTensorCopyChannels);
    }
    if (im2col_is_dense()) return accept();
    const int64_t reach = int64_t{1} << im2col_bits(im2col_rank());
    const Range corners{-reach / 2, reach / 2};
    for (const Axis& axis : problem_.axes) {
        if (axis.stride > kMaxIm2colStep) return refuse("needs strides up to {}", kMaxIm2colStep);
    }
    for (int64_t phase = 0; phase < phase_count(); ++phase) {
        const AxisPhases all = axis_phases(phase);
        for (int a = 0; a < 3; ++a) {
            if (!corners.contains(all[a].source_first) ||
                !corners.contains(upper_corner(all[a], problem_.source().dims[2 + a])) ||
                (all[a].taps - 1) * all[a].tap_step >= reach) {
                return refuse("needs windows and padding within {} pixels", corners.end);
            }
        }
    }
    return accept();
}

TensorShape GemmFamily::im2col_shape(const GemmParams& gemm, const AxisPhases& axis_phases) const {
    const Coord& dims = problem_.source().dims;
    TensorShape shape = matrix_shape(gemm.source.data, problem_.groups * source_.channels(), 1,
                                     gemm.phases[0].pixel_count, source_.pitch(),
                                     is_gradient() ? tile().k : tile().m);
    if (im2col_is_dense()) return shape;
    shape.im2col = true;
    shape.rank = im2col_rank();
    for (int i = 0; i < shape.rank - 2; ++i) {
        const AxisPhase& axis_phase = axis_phases[2 - i];
        shape.dims[1 + i] = static_cast<int>(dims[4 - i]);
        shape.byte_strides[1 + i] = shape.byte_strides[i] * dims[4 - i];
        shape.lower[i] = static_cast<int>(axis_phase.source_first);
        shape.upper[i] = static_cast<int>(upper_corner(axis_phase, dims[4 - i]));
        shape.steps[i] = static_cast<int>(axis_phase.source_step);
    }
    shape.dims[shape.rank - 1] = static_cast<int>(dims[0]);
    return shape;
}

void GemmFamily::launch_persistent(const GemmParams& gemm, const AxisPhases& axis_phases,
                                   const Queue& queue) const {
    const GemmPhase& phase = gemm.phases[0];
    const int64_t tasks = tiles_per_phase() * split_k_;
    const int channels = gemm.group_channels;
    TmaGemmParams params{
        .im2col_rank = im2col_rank(),
        .tasks = static_cast<int>(tasks),
        .weight_tap_first = phase.weight_first / channels,
        .weight_tap_step = {gemm.weight_step[0] / channels, gemm.weight_step[1] / channels,
                            gemm.weight_step[2] / channels},
        .gemm = gemm};
    if (!is_rehearsal(queue)) {
        const int64_t all_groups = problem_.groups * gemm.matrix_channels;
        params.im2col = runtime::encode(im2col_shape(gemm, axis_phases));
        params.matrix = runtime::encode(
            is_gradient() ? matrix_shape(gemm.matrix, all_groups, 1, phase.pixel_count,
                                         gemm.matrix_pitch, tile().k)
                          : matrix_shape(gemm.matrix, channels, problem_.taps(), all_groups,
                                         gemm.matrix_pitch, tile().n));
    }
    launch(
        Kernel<TmaGemmParams>{is_gradient() ? kernel_.gradient : kernel_.gather, tile().threads()},
        {.blocks = std::min(tasks, gpu_.multiprocessors * resident_blocks()),
         .shared_bytes = tile().shared_bytes(element_bytes())},
        params, queue);
}

}  // namespace convops::gpu
