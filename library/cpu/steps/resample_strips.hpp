// How a resampling is cut into strips: some neighbouring pixels of every line of the result, with
// some of their channels. Many channels lie in the lanes; else the pixels do, of one plane or with
// their few channels between them.
#pragma once

#include "cpu/kernels/steps/args.hpp"

namespace convops::cpu {

constexpr int64_t tap_count(const ResampleAxis& axis) {
    if (axis.interpolation == Interpolation::kNearest) return 1;
    return axis.interpolation == Interpolation::kLinear ? 2 : kMaxResampleTaps;
}

struct Strips {
    Strips(const ResampleProblem& problem, int64_t lanes);

    // Whether a line of a strip has the operand's elements as scratch has them, with no gaps.
    bool is_flat(const StepOperand& operand) const {
        return channels == pitch && operand.strides[4] == pitch &&
               (pitch == 1 || operand.strides[1] == 1);
    }

    // Whether the kernels can work on the operand where it is.
    bool is_plain(const StepOperand& operand) const {
        return operand.dtype == DType::kF32 &&
               (has_pixels_in_lanes ? is_flat(operand) : operand.strides[1] == 1);
    }

    bool has_pixels_in_lanes = false;
    bool copies_pixels = false;  // as bytes, with no scratch
    bool blends_lines_first = false;
    int64_t channels = 0;
    int64_t pitch = 0;  // of a pixel in scratch
    // The most that one patch of a strip has.
    int64_t pixels = 0;
    int64_t source_pixels = 0;
    int64_t lines = 0;
    int64_t source_lines = 0;  // or those blended from them, if that comes first
};

// Lists the taps of some positions, counted from the first that any names. Returns those named.
Range list_taps(const ResampleAxis& axis, Range positions, SourceTaps* taps);

// The same taps for each vector of a line whose pixels have `channels` adjacent elements.
void list_lane_taps(std::span<const SourceTaps> taps, int64_t count, int64_t channels,
                    int64_t lanes, LaneTaps* vectors);

}  // namespace convops::cpu
