// Reproducible operands for verification and tuning.
#pragma once

#include "core/problem/problem.hpp"

namespace convops::core {

// kOnes and kIntegers fill every operand; the rest shape the source and a forward input that a
// gradient reads, and leave the others kNormal.
enum class Fill { kNormal, kIntegers, kOnes, kLarge, kNan, kNegInf, kTies, kNegative };

// Writes the elements, and only those, of each operand that the problem reads.
void fill_operands(const Problem& problem, const Buffers& host, Fill fill, uint64_t seed);

// The same for a quantized problem, with scales that spread its results over the codes. Codes and
// zero points are random, except with these fills:
//     kOnes, kNegative    the input's highest code, and the weights' highest or lowest
//     kLarge              the highest and the lowest, at random
//     kTies               small terms, with scales that put many results half way between codes
void fill_quantized_operands(const Problem& problem, const Buffers& host, Fill fill, uint64_t seed);

// Calls visit(offset, count) for runs of adjacent elements that together make up the tensor.
template <class Visit>
void for_each_run(Tensor tensor, Visit visit) {
    if (tensor.size() == 0) return;
    int64_t run = 1;
    for (int pass = 0; pass < 5; ++pass) {
        for (int i = 0; i < 5; ++i) {
            if (tensor.strides[i] != run && tensor.strides[i] != 0) continue;
            if (tensor.strides[i] != 0) run *= tensor.dims[i];
            tensor.dims[i] = 1;
        }
    }
    for (int64_t i = 0; i < tensor.size(); ++i) visit(tensor.offset(tensor.coord(i)), run);
}

}  // namespace convops::core
