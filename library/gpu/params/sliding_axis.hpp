// One axis of a convolution, as a window that slides over a source. It serves both data directions.
//
// Results fall into `period` phases, each with its own taps: one phase forward, and backward as
// many as the stride. Result q of a phase lies at phase + period * q, and its tap t reads the
// source at first + q * stride + t * step. A tile takes results whose q are `step` apart, so its
// windows share their reads whatever the dilation.
#pragma once

#include "core/problem/axis_phase.hpp"
#include "gpu/params/divisor.hpp"
#include "gpu/params/kernel.hpp"

namespace convops::gpu {

inline constexpr int64_t kMaxSlidingPhases = 32;

// Where a tile lies on one axis, and which of the kernel's taps it uses.
struct Slide {
    int result;
    int source;
    int taps;
    int first_tap;
};

struct SlidingAxis {
    struct Phase {
        int first;
        int taps;
        int first_tap;
    };

    SlidingAxis() = default;

    // A backward axis needs a stride of at most kMaxSlidingPhases.
    SlidingAxis(const Axis& axis, bool backward, int64_t tile)
        : source_size(static_cast<int>(backward ? axis.out : axis.in)),
          result_size(static_cast<int>(backward ? axis.in : axis.out)),
          kernel(static_cast<int>(axis.kernel)),
          stride(backward ? 1 : static_cast<int>(axis.stride)),
          step(static_cast<int>(axis.dilation)),
          period(backward ? axis.stride : 1) {
        phases[0] = {static_cast<int>(-axis.pad), kernel, 0};
        if (backward) find_backward_phases(axis);
        const int64_t per_phase = ceil_div(result_size, period.value());
        interleaved = Divisor(std::min<int64_t>(step, per_phase));
        tiles = Divisor(interleaved.value() * ceil_div(ceil_div(per_phase, step), tile));
    }

    constexpr int result_step() const { return period.value() * step; }
    constexpr int most_taps() const { return (kernel - 1) / (tap_step < 0 ? -tap_step : 1) + 1; }

    constexpr Slide slide(int phase, int index, int tile) const {
        const auto [run, offset] = interleaved.split(index);
        const int q = offset + run * tile * step;
        const Phase& own = phases[phase];
        return {phase + period.value() * q, own.first + q * stride, own.taps, own.first_tap};
    }

    int source_size = 1;
    int result_size = 1;
    int kernel = 1;
    int stride = 1;
    int step = 1;
    int tap_step = 1;  // in the kernel, from one of a phase's taps to the next
    Divisor period;
    Divisor interleaved;  // tiles whose results alternate
    Divisor tiles;        // of each phase
    std::array<Phase, kMaxSlidingPhases> phases{};

private:
    void find_backward_phases(const Axis& axis) {
        for (int phase = 0; phase < axis.stride; ++phase) {
            const AxisPhase axis_phase = backward_phase(axis, {phase, axis.in});
            step = static_cast<int>(axis_phase.tap_step);
            tap_step = static_cast<int>(axis_phase.weight_step);
            phases[phase] = {static_cast<int>(axis_phase.source_first),
                             static_cast<int>(axis_phase.taps),
                             static_cast<int>(axis_phase.weight_first)};
        }
    }
};

}  // namespace convops::gpu
