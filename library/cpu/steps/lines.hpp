// The lines of an image that resampling works on, in scratch and in its operands.
#pragma once

#include "cpu/data/view.hpp"
#include "cpu/steps/transfer.hpp"

namespace convops::cpu {

// Some lines of a strip, as floats with adjacent channels.
struct Lines {
    float* data;
    int64_t line_pitch;
    int64_t pixel_pitch;
    int64_t lines;
    int64_t pixels;
    int64_t channels;

    bool is_flat() const { return pixel_pitch == channels; }
    Block flat() const { return {data, line_pitch, lines, pixels * pixel_pitch}; }
    Block line(int64_t index) const {
        return {data + index * line_pitch, pixel_pitch, pixels, channels};
    }
};

inline std::byte* address_of(void* data, const StepOperand& operand, const Coord& at) {
    int64_t offset = 0;
    for (const Dim dim : {kN, kC, kD, kH, kW}) offset += at[dim] * operand.strides[dim];
    return static_cast<std::byte*>(data) + offset * size_of(operand.dtype);
}

// Lines of this shape in an operand of floats.
inline Lines in_place(std::byte* data, const StepOperand& operand, Lines shape) {
    shape.data = reinterpret_cast<float*>(data);
    shape.line_pitch = operand.strides[kH];
    shape.pixel_pitch = operand.strides[kW];
    return shape;
}

// Calls move(matrix, block) for all the lines at once if it can, and else for each.
template <class Move>
void for_matrices(std::byte* data, const StepOperand& operand, const Lines& lines, Move move) {
    const Dims& strides = operand.strides;
    if (lines.is_flat() &&
        (lines.channels == 1 || (strides[kC] == 1 && strides[kW] == lines.channels))) {
        const int64_t step = lines.channels == 1 ? strides[kW] : 1;
        return move(matrix_of(data, operand, strides[kH], step), lines.flat());
    }
    for (int64_t i = 0; i < lines.lines; ++i) {
        move(matrix_of(address_of(data, operand, {0, 0, 0, i, 0}), operand, strides[kW],
                       strides[kC]),
             lines.line(i));
    }
}

}  // namespace convops::cpu
