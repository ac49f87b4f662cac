// Moves a part of a step's operand to or from a block of floats.
#pragma once

#include "cpu/kernels/steps/args.hpp"

namespace convops::cpu {

inline StepMatrix matrix_of(void* data, const StepOperand& operand, int64_t row_stride,
                            int64_t column_stride) {
    return {{data, operand.dtype, row_stride, column_stride}, operand.quantization};
}

// Makes one row of a matrix and its block, if both step evenly through all their elements.
inline void flatten(Matrix& matrix, Block& block) {
    if (block.pitch != block.columns) return;
    if (block.columns == 1) matrix.column_stride = matrix.row_stride;
    if (matrix.row_stride != matrix.column_stride * block.columns) return;
    block.columns *= block.rows;
    block.rows = 1;
}

inline void load_matrix(const Isa& isa, StepMatrix from, Block to) {
    flatten(from, to);
    if (is_float(from.dtype)) return isa.load(from, to);
    isa.graph->codes->dequantize(from, to);
}

// Floats need no conversion, so they need not pass through a vector.
inline void scatter_floats(const Block& from, const Matrix& to) {
    const int64_t step = to.column_stride;
    for (int64_t r = 0; r < from.rows; ++r) {
        const float* values = from.data + r * from.pitch;
        float* row = static_cast<float*>(to.data) + r * to.row_stride;
#pragma GCC unroll 4
        for (int64_t c = 0; c < from.columns; ++c) row[c * step] = values[c];
    }
}

inline void store_matrix(const Isa& isa, Block from, StepMatrix to) {
    flatten(to, from);
    const bool scatters = to.column_stride != 1 && (to.row_stride != 1 || from.rows == 1);
    if (scatters && to.dtype == DType::kF32) return scatter_floats(from, to);
    if (is_float(to.dtype)) return isa.store(from, to);
    if (is_int8(to.dtype)) return isa.graph->codes->quantize(from, to);
    for (int64_t r = 0; r < from.rows; ++r) {
        for (int64_t c = 0; c < from.columns; ++c) {
            store_integer(to.data, to.dtype, r * to.row_stride + c * to.column_stride,
                          to.quantization.to_code(from.data[r * from.pitch + c], to.dtype));
        }
    }
}

}  // namespace convops::cpu
