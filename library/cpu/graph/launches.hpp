// The steps of a graph that are no convolution or pooling, on the CPU. Each goes through its
// operands in blocks that stay in L1. An operand that is f32 with adjacent columns is used where it
// is; any other is converted block by block.
#pragma once

#include "core/graph/node_launch.hpp"
#include "cpu/kernels/graph/args.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

std::unique_ptr<NodeLaunch> prepare_node(const Isa& isa, const ElementwiseProblem& problem,
                                         int64_t threads);
std::unique_ptr<NodeLaunch> prepare_node(const Isa& isa, const LayerNormProblem& problem,
                                         int64_t threads);
std::unique_ptr<NodeLaunch> prepare_node(const Isa& isa, const UpsampleProblem& problem,
                                         int64_t threads);

// Null unless the problem can run on 8-bit codes as they are.
std::unique_ptr<NodeLaunch> prepare_on_codes(const Isa& isa, const ElementwiseProblem& problem,
                                             int64_t threads);

// The axes of an operand that a block's rows and columns run along.
inline constexpr int kRowAxis = kMaxRank - 2;
inline constexpr int kColumnAxis = kMaxRank - 1;

// The floats of one block.
inline constexpr int64_t kBlockFloats = 2048;

// The threads worth using for a result of this size.
inline int64_t workers_for(int64_t elements, int64_t threads) {
    constexpr int64_t kLeastElements = 4096;  // about a microsecond
    return std::clamp<int64_t>(elements / kLeastElements, 1, threads);
}

// The part of an operand that starts `offset` elements in, with two of its axes as rows and
// columns.
inline NodeMatrix matrix_at(void* data, const NodeOperand& operand, int64_t offset, int row_axis,
                            int column_axis) {
    return {{static_cast<std::byte*>(data) + offset * size_of(operand.dtype), operand.dtype,
             operand.strides[row_axis], operand.strides[column_axis]},
            operand.quantization};
}

inline bool is_plain(const Matrix& matrix) {
    return matrix.dtype == DType::kF32 && matrix.column_stride == 1;
}

inline void load_block(const Isa& isa, const NodeMatrix& from, const Block& to) {
    if (is_float(from.dtype)) return isa.load(from, to);
    isa.graph->codes->dequantize(from, to);
}

// The matrix where it is if it is plain, else converted into `staging`.
inline Rows read_rows(const Isa& isa, const NodeMatrix& from, const Block& staging) {
    if (is_plain(from)) return {static_cast<const float*>(from.data), from.row_stride};
    load_block(isa, from, staging);
    return {staging.data, staging.pitch};
}

// Calls write(block), and sees that the block ends up in `to`.
template <class Write>
void write_block(const Isa& isa, const NodeMatrix& to, const Block& staging, Write write) {
    if (is_plain(to)) {
        return write(
            Block{static_cast<float*>(to.data), to.row_stride, staging.rows, staging.columns});
    }
    write(staging);
    if (is_float(to.dtype)) return isa.store(staging, to);
    isa.graph->codes->quantize(staging, to);
}

}  // namespace convops::cpu
