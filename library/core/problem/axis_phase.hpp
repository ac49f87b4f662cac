// Forward and backward-data convolution as one operation: each result gathers taps from a source.
// Backward, a stride splits the results into phases. Each phase sees its own share of the taps, as
// a convolution of stride one, so nothing is multiplied by inserted zeros.
#pragma once

#include <numeric>

#include "core/problem/problem.hpp"

namespace convops::core {

// Along one axis, result i of `count` lies at result_first + i * result_step. Its tap t of `taps`
// reads the source at source_first + i * source_step + t * tap_step, and the weights at
// weight_first + t * weight_step.
struct AxisPhase {
    int64_t count;
    int64_t result_first;
    int64_t result_step;
    int64_t source_first;
    int64_t source_step;
    int64_t taps;
    int64_t tap_step;
    int64_t weight_first;
    int64_t weight_step;

    AxisPhase part(Range results, Range tap_range) const {
        AxisPhase axis_phase = *this;
        axis_phase.count = results.size();
        axis_phase.taps = tap_range.size();
        axis_phase.result_first += results.begin * result_step;
        axis_phase.source_first += results.begin * source_step + tap_range.begin * tap_step;
        axis_phase.weight_first += tap_range.begin * weight_step;
        return axis_phase;
    }
};

inline AxisPhase forward_phase(const Axis& axis, Range results) {
    return {.count = results.size(),
            .result_first = results.begin,
            .result_step = 1,
            .source_first = axis.origin(results.begin),
            .source_step = axis.stride,
            .taps = axis.kernel,
            .tap_step = axis.dilation,
            .weight_first = 0,
            .weight_step = 1};
}

// The phase of `results` that holds their first. Its taps are taken last first, so that the source
// is read forwards.
inline AxisPhase backward_phase(const Axis& axis, Range results) {
    const int64_t shared = axis.stride == 1 ? 1 : std::gcd(axis.stride, axis.dilation);
    const int64_t period = axis.stride / shared;
    AxisPhase axis_phase{.count = ceil_div(results.size(), axis.stride),
                         .result_first = results.begin,
                         .result_step = axis.stride,
                         .source_first = 0,
                         .source_step = 1,
                         .taps = 0,
                         .tap_step = axis.dilation / shared,
                         .weight_first = 0,
                         .weight_step = -period};
    for (int64_t tap = axis.kernel - 1; tap >= std::max<int64_t>(axis.kernel - period, 0); --tap) {
        const int64_t position = results.begin + axis.pad - tap * axis.dilation;
        if (position % axis.stride != 0) continue;
        axis_phase.source_first = position / axis.stride;
        axis_phase.taps = tap / period + 1;
        axis_phase.weight_first = tap;
        break;
    }
    return axis_phase;
}

}  // namespace convops::core
