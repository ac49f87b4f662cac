// What both data directions of a deformable convolution have: an indirect GEMM's kernel, and its
// panels of weights.
#pragma once

#include "cpu/families/checks.hpp"
#include "cpu/families/conv/weight_panels.hpp"
#include "cpu/families/deform/sample_stage.hpp"
#include "cpu/schedule/partition.hpp"

namespace convops::cpu {

class SampledPanels {
public:
    struct Config : IgemmKernel {
        const SamplingKernels* sampling;
    };

    static Verdict check(const Request& request, const Config& config) {
        const Problem& problem = request.problem;
        const Verdict verdict =
            check_fills_tile(problem.result().channels() / problem.groups, config);
        return verdict ? check_sampleable(problem) : verdict;
    }

    SampledPanels(const SampledPanels&) = delete;
    SampledPanels& operator=(const SampledPanels&) = delete;

    Verdict check_blocking() const { return samples_.check_blocking(); }

    void pack(const void* weights, void* packed, const Queue& queue) const {
        const Team team = team_for(panels_.packing_cycles(), threads_);
        parallel_items(queue.pool, team, panels_.count(), [&](int64_t index) {
            panels_.pack(weights, index,
                         static_cast<std::byte*>(packed) + index * panels_.panel_bytes());
        });
    }

protected:
    SampledPanels(const Request& request, const Config& config)
        : problem_(request.problem),
          kernel_(config),
          cpu_(request.hardware.cpu),
          threads_(request.options.threads),
          packs_on_each_run_(!request.options.packed_weights),
          geometry_(problem_),
          panels_(problem_, geometry_, kernel_),
          samples_(problem_, isa(), *config.sampling) {}

    ~SampledPanels() = default;

    const Isa& isa() const { return *kernel_.isa; }

    // The pixels whose rows of `channels` reals stay in L2 beside the weights and the results.
    int64_t fitting_pixels(int64_t channels) const {
        constexpr int64_t kLeastTiles = 8;
        constexpr int64_t kMostPixels = 256;
        return std::clamp(cpu_.l2_bytes / 4 / (channels * isa().real_bytes()),
                          kLeastTiles * kernel_.shape.mr, kMostPixels);
    }

    // Of the whole problem, where each tile is stored `visits` times.
    Cycles product_cycles(int64_t visits) const {
        const double rows = real(kernel_.shape.mr);
        const double tiles = real(pixel_count(problem_.y.dims)) / rows * real(panels_.count());
        const bool is_ragged = panels_.columns_per_panel() % isa().lanes != 0;
        const double row_cycles = real(kernel_.vectors()) + (is_ragged ? kPartialVectorCycles : 0);
        return {.arithmetic = tiles * real(problem_.taps() * panels_.depth()) *
                              gemm_step_cycles(kernel_, rows, cpu_),
                .setup = tiles * real(visits) * (kTileStartCycles + rows * row_cycles),
                .packing = packs_on_each_run_ ? panels_.packing_cycles() : 0,
                .memory = streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)};
    }

    Requirements with_packing(Requirements requirements) const {
        requirements.packed_bytes = panels_.bytes();
        requirements.packed_format = panels_.format(problem_);
        return requirements;
    }

    const Problem& problem_;
    IgemmKernel kernel_;
    CpuHardware cpu_;
    int64_t threads_;
    bool packs_on_each_run_;
    ConvGeometry geometry_;
    WeightPanels panels_;
    SampleStage samples_;
};

}  // namespace convops::cpu
