// Convolution in any direction as an implicit GEMM; see gpu/params/gemm.hpp.
#pragma once

#include "core/problem/axis_phase.hpp"
#include "gpu/families/gemm/gemm_operand.hpp"
#include "gpu/families/layout/layout_copy.hpp"
#include "gpu/families/reduce/bias_gradient.hpp"
#include "gpu/params/gemm.hpp"

namespace convops::gpu {

// "mma_128x128x32_s3_v8": the unit, the tile, the stages, and the elements of a load. In fp8, the
// weights' format follows if it is not the source's.
std::string variant_of(const GemmKernel& kernel);

// One phase of a problem: along the depth, the height and the width.
using AxisPhases = std::array<AxisPhase, 3>;

inline Triple triple(const AxisPhases& axis_phases, int64_t AxisPhase::* field) {
    return {static_cast<int>(axis_phases[0].*field), static_cast<int>(axis_phases[1].*field),
            static_cast<int>(axis_phases[2].*field)};
}

class GemmFamily {
public:
    struct Config {
        GemmKernel kernel;
        // Going forward or backward-data, whether to split the sums of a result that is too small
        // to fill the device. The weight gradient always may.
        bool split_k = false;
    };

    static Verdict check(const Request& request, const Config& config);

    GemmFamily(const Request& request, const Config& config);

    Verdict check_blocking() const;
    Requirements requirements() const;
    void list(const Launches& launches) const;
    void list_packing(const Launches& launches) const;

private:
    // Of one group, in the largest phase.
    struct Extents {
        int64_t rows;
        int64_t columns;
        int64_t depth;
    };

    // Which of the kernel's taps a phase takes.
    struct WeightWalk {
        int64_t first;
        std::array<int64_t, 3> steps;
    };

    using Bind = std::function<void(GemmParams&, const Operands&)>;

    const GemmTile& tile() const { return kernel_.tile; }
    bool is_gradient() const { return problem_.kind == Kind::kConvBwdWeight; }
    int64_t element_bytes() const { return size_of(problem_.dtype()); }
    int64_t piece_elements() const { return tile().load_bytes / element_bytes(); }
    int64_t phases_per_launch() const { return tile().is_persistent() ? 1 : kPhasesPerLaunch; }

    // gemm_plan.cpp
    int64_t phases_along(const Axis& axis) const;
    int64_t phase_count() const;
    AxisPhase axis_phase(const Axis& axis, int64_t phase) const;
    AxisPhases axis_phases(int64_t phase) const;
    int64_t tap_channels() const;
    Extents extents() const;
    int64_t tiles_per_phase() const;
    int64_t resident_blocks() const;
    int64_t choose_split_k() const;
    PartialSums partials() const {
        return {problem_.result(), PartialSums::kChannelsLast, split_k_};
    }
    double kernel_seconds() const;
    Accuracy accuracy() const;

    // gemm_addressing.cpp
    SourceAxis source_axis(int a) const;
    std::array<SourceAxis, 3> guarded_axes() const;
    std::array<SourceAxis, 3> source_axes() const;
    int64_t source_offset(int dimension, int64_t position) const;
    std::array<int64_t, 4> pixel_steps(const AxisPhases& axis_phases) const;
    int64_t matrix_reach() const;
    double offset_range_used(int64_t pixels) const;
    Verdict check_addressing() const;
    WeightWalk weight_walk(const AxisPhases& axis_phases) const;
    GemmPhase phase_of(const AxisPhases& axis_phases, const std::array<SourceAxis, 3>& axes) const;
    int64_t set_phases(GemmPhases& phases, int64_t first) const;

    // gemm_launches.cpp
    static void bind(GemmParams& params, const Operands& operands);
    void find_pitches(GemmResult& result, const Tensor& values) const;
    GemmResult result() const;
    GemmParams params() const;
    void list_phases(const Launches& launches, const Bind& bind_phase) const;

    // gemm_quantized.cpp
    bool needs_source_sums() const;
    Problem source_sums_problem() const;
    GemmFamily source_sums_gemm(const Problem& sums) const;
    int64_t weight_sums_at(int64_t phase) const;
    int64_t ones_at() const;
    int64_t quantized_format() const;
    void add_quantized(Requirements& requirements) const;
    void list_weight_sums(const Launches& launches) const;
    void list_quantized_packing(const Launches& launches) const;
    void list_source_sums(const Launches& launches) const;

    // gemm_tma.cpp
    bool im2col_is_dense() const;
    int im2col_rank() const;
    Verdict check_tma() const;
    TensorShape tiled_shape(int64_t channels, int64_t taps, int64_t rows, int64_t pitch,
                            int lines) const;
    TensorShape im2col_shape(const GemmPhase& phase, const AxisPhases& axis_phases) const;
    void list_tma_phase(const Kernel<TmaGemmParams>& kernel, const Grid& grid,
                        const GemmParams& gemm, const AxisPhases& axis_phases,
                        const Launches& launches) const;

    const Problem& problem_;
    const Options& options_;
    GemmKernel kernel_;
    GpuHardware gpu_;
    bool forces_split_k_;
    bool result_has_vectors_;
    GemmOperand source_;
    GemmOperand matrix_;
    BiasGradient bias_;
    Extents extents_;
    int64_t split_k_ = 1;
};

}  // namespace convops::gpu
