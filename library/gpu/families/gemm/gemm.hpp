// Convolution in any direction as an implicit GEMM; see gemm_params.hpp.
#pragma once

#include "core/problem/axis_phase.hpp"
#include "gpu/families/gemm/gemm_operand.hpp"
#include "gpu/families/reduce/bias_gradient.hpp"
#include "gpu/params/gemm.hpp"

namespace convops::gpu {

// "mma_128x128x32_s3_v8": the unit, the tile, the stages, and the elements of a load.
std::string variant_of(const GemmKernel& kernel);

// One phase of a problem: along the depth, the height and the width.
using AxisPhases = std::array<AxisPhase, 3>;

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
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

    void pack(const void* weights, void* packed, const Queue& queue) const {
        matrix_.copy(weights, packed, queue);
    }

private:
    // Of one group, in the largest phase.
    struct Extents {
        int64_t rows;
        int64_t columns;
        int64_t depth;
    };

    const GemmTile& tile() const { return kernel_.tile; }
    bool is_gradient() const { return problem_.kind == Kind::kConvBwdWeight; }
    int64_t element_bytes() const { return size_of(problem_.dtype()); }
    int64_t phase_count() const;
    AxisPhases axis_phases(int64_t phase) const;
    int64_t tap_channels() const;
    Extents extents() const;
    int64_t tiles_per_phase() const;
    int64_t resident_blocks() const;
    int64_t choose_split_k() const;
    PartialSums partials() const {
        return {problem_.result(), PartialSums::kChannelsLast, split_k_};
    }

    Verdict check_tma() const;
    double kernel_seconds() const;
    Accuracy accuracy() const;

    GemmParams params(const Buffers& buffers, std::byte* partials) const;
    GemmPhase phase_of(const AxisPhases& axis_phases) const;
    bool im2col_is_dense() const;
    int im2col_rank() const;
    TensorShape im2col_shape(const GemmParams& gemm, const AxisPhases& axis_phases) const;
    void launch_persistent(const GemmParams& gemm, const AxisPhases& axis_phases,
                           const Queue& queue) const;

    const Problem& problem_;
    GemmKernel kernel_;
    GpuHardware gpu_;
    bool forces_split_k_;
    bool packs_each_run_;
    bool result_has_vectors_;
    GemmOperand source_;
    GemmOperand matrix_;
    BiasGradient bias_;
    Extents extents_;
    int64_t split_k_ = 1;
};

}  // namespace convops::gpu
