// A GEMM's launches: copies of the operands that need them, the phases, and any split sums.
#include "gpu/families/gemm/gemm.hpp"

namespace convops::gpu {
namespace {

Triple triple(const AxisPhases& axis_phases, int64_t AxisPhase::* field) {
    return {static_cast<int>(axis_phases[0].*field), static_cast<int>(axis_phases[1].*field),
            static_cast<int>(axis_phases[2].*field)};
}

}  // namespace

GemmParams GemmFamily::params(const Buffers& buffers, std::byte* partials) const {
    const Tensor& result = problem_.result();
    const Coord& size = problem_.source().dims;
    const AxisPhases first = axis_phases(0);
    GemmParams p{
        .source = {buffers.source(problem_), source_.strides()},
        .source_size = {static_cast<int>(size[2]), static_cast<int>(size[3]),
                        static_cast<int>(size[4])},
        .source_step = triple(first, &AxisPhase::source_step),
        .tap_step = triple(first, &AxisPhase::tap_step),
        .tap_channels = Divisor(tap_channels()),
        .group_channels = static_cast<int>(source_.channels()),
        .matrix = is_gradient() ? buffers.y : buffers.w,
        .matrix_pitch = matrix_.pitch(),
        .matrix_channels = static_cast<int>(is_gradient() ? matrix_.channels() : extents_.columns),
        .weight_step = triple(first, &AxisPhase::weight_step),
        .result = view_of(result, buffers.result(problem_)),
        .addend = view_of(problem_.addend, buffers.addend),
        .fusion = fusion_of(problem_, buffers),
        .result_step = triple(first, &AxisPhase::result_step),
        .result_rows = static_cast<int>(problem_.y_channels_per_group()),
        .result_channels = static_cast<int>(is_gradient() ? result.channels() : extents_.columns),
        .stores_vectors = result_has_vectors_,
        .stores_down_rows = !is_gradient() && split_k_ == 1 && !result.is_channels_last(),
        .column_tiles = Divisor(ceil_div(extents_.columns, tile().n)),
        .row_tiles = Divisor(ceil_div(extents_.rows, tile().m)),
        .groups = Divisor(problem_.groups)};
    for (int64_t a = 2, step = source_.channels(); a >= 0; step *= problem_.axes[a--].kernel) {
        // A step that is longer than the kernel is never taken, and could overflow.
        const bool is_taken = std::abs(p.weight_step[a]) < problem_.axes[a].kernel;
        p.weight_step[a] = is_taken ? static_cast<int>(p.weight_step[a] * step) : 0;
    }
    if (split_k_ > 1) {
        p.result = {partials, dense_strides(result.dims, Layout::kChannelsLast)};
        p.split_step = result.size();
        p.fusion = {};
    }
    return p;
}

GemmPhase GemmFamily::phase_of(const AxisPhases& axis_phases) const {
    const auto& [d, h, w] = axis_phases;
    const int64_t pixels = problem_.batch() * d.count * h.count * w.count;
    const int64_t im2col_width = d.taps * h.taps * w.taps * tap_channels();
    const int64_t first_tap =
        (d.weight_first * problem_.axes[1].kernel + h.weight_first) * problem_.axes[2].kernel +
        w.weight_first;
    return {.pixels = {d.count, h.count, w.count},
            .taps = {d.taps, h.taps, w.taps},
            .pixel_count = static_cast<int>(pixels),
            .im2col_width = static_cast<int>(im2col_width),
            .steps_per_split = static_cast<int>(
                ceil_div(is_gradient() ? pixels : im2col_width, split_k_ * tile().k)),
            .weight_first = static_cast<int>(first_tap * source_.channels()),
            .source_first = triple(axis_phases, &AxisPhase::source_first),
            .result_first = triple(axis_phases, &AxisPhase::result_first)};
}

void GemmFamily::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    Buffers loaded = buffers;
    const auto copy = [&](const GemmOperand& operand, void*& data) {
        if (operand.copy_bytes() == 0) return;
        operand.copy(data, workspace, queue);
        data = workspace;
        workspace += round_up(operand.copy_bytes(), kWorkspaceAlignment);
    };
    copy(source_, problem_.writes_x() ? loaded.y : loaded.x);
    if (is_gradient()) copy(matrix_, loaded.y);

    GemmParams gemm = params(loaded, workspace);
    const int64_t phases = phase_count();
    const int64_t together = tile().unit == Unit::kTma ? 1 : kPhasesPerLaunch;
    for (int64_t first = 0; first < phases; first += together) {
        const int64_t count = std::min(together, phases - first);
        for (int64_t i = 0; i < count; ++i) gemm.phases[i] = phase_of(axis_phases(first + i));
        if (tile().unit == Unit::kTma) {
            launch_persistent(gemm, axis_phases(first), queue);
            continue;
        }
        launch(
            Kernel<GemmParams>{is_gradient() ? kernel_.gradient : kernel_.gather, tile().threads()},
            {.blocks = tiles_per_phase() * split_k_,
             .blocks_y = count,
             .shared_bytes = tile().shared_bytes(element_bytes())},
            gemm, queue);
    }
    if (split_k_ > 1) {
        partials().finish(workspace, problem_, buffers, queue);
        workspace += partials().bytes();
    }
    bias_.run(buffers, workspace, queue);
}

}  // namespace convops::gpu
