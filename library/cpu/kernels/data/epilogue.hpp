// The epilogue, in place on a finished block.
#pragma once

#include "cpu/kernels/data/activations.hpp"
#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Calls visit(column, count) for each vector of a row.
template <class Visit>
CONVOPS_INLINE void for_each_vector_of_row(int64_t columns, Visit visit) {
    int64_t c = 0;
    for (; c + kLanes <= columns; c += kLanes) visit(c, kLanes);
    if (c < columns) visit(c, columns - c);
}

// All but the scales of fp8, which would slow every other type down.
template <class Activate>
void finish_block(const EpilogueArgs& args, Activate activate) {
    // Copies, which the stores cannot alias.
    const BlockOf<Real> block = typed(args.block);
    const BlockOf<Real> bias = typed(args.bias);
    const BlockOf<Real> addend = typed(args.addend);
    const BlockOf<Real> slopes = typed(args.slopes);
    const Vec alpha = splat(args.epilogue->alpha);
    const Vec beta = splat(args.epilogue->beta * args.addend_scale);
    for (int64_t r = 0; r < block.rows; ++r) {
        Real* row = block.data + r * block.pitch;
        for_each_vector_of_row(block.columns, [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
            const auto read = [&](const Real* from) CONVOPS_ALWAYS {
                return Codec<kRealDtype>::read(from + c, count);
            };
            Vec x = read(row) * alpha;
            if (bias.data) x += read(bias.data + r * bias.pitch);
            if (addend.data) x = fma(read(addend.data + r * addend.pitch), beta, x);
            if (slopes.data) x = x < Vec{} ? x * read(slopes.data + r * slopes.pitch) : x;
            store_or_add(activate(x), row + c, count, false);
        });
    }
}

// Multiplies by factors(row, column, count).
template <class Factors>
void scale_block(BlockOf<Real> block, Factors factors) {
    for (int64_t r = 0; r < block.rows; ++r) {
        Real* row = block.data + r * block.pitch;
        for_each_vector_of_row(block.columns, [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
            store_or_add(Codec<kRealDtype>::read(row + c, count) * factors(r, c, count), row + c,
                         count, false);
        });
    }
}

inline void apply_epilogue(const EpilogueArgs& args) {
    if (const BlockOf<Real> scale = typed(args.scale); scale.data) {
        scale_block(typed(args.block), [=](int64_t r, int64_t c, int64_t count) CONVOPS_ALWAYS {
            return Codec<kRealDtype>::read(scale.data + r * scale.pitch + c, count);
        });
    }
    const RealEpilogue epilogue = *args.epilogue;
    with_activation(epilogue, [&](auto activate) { finish_block(args, activate); });
    if (const Real scale = args.output_scale; scale != 1) {
        scale_block(typed(args.block), [=](auto...) { return scale; });
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
