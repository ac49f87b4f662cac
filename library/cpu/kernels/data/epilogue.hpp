// The epilogue, in place on a finished block.
#pragma once

#include "cpu/kernels/data/activations.hpp"
#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <class Activate>
void finish_block(const EpilogueArgs& given, Activate activate) {
    const EpilogueArgs args = given;  // a copy, which the stores cannot alias
    const Vec alpha = splat(args.epilogue->alpha);
    const Vec beta = splat(args.epilogue->beta * args.addend_scale);
    const Vec output_scale = splat(args.output_scale);
    for (int64_t r = 0; r < args.block.rows; ++r) {
        const auto row_of = [&](const RealBlock& block)
                                CONVOPS_ALWAYS { return typed(block).data + r * block.pitch; };
        const auto finish = [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
            const auto read = [&](const RealBlock& block) CONVOPS_ALWAYS {
                return Codec<kRealDtype>::read(row_of(block) + c, count);
            };
            Vec x = read(args.block) * (args.scale.data ? alpha * read(args.scale) : alpha);
            if (args.bias.data) x += read(args.bias);
            if (args.addend.data) x = fma(read(args.addend), beta, x);
            if (args.slopes.data) x = x < Vec{} ? x * read(args.slopes) : x;
            store_or_add(activate(x) * output_scale, row_of(args.block) + c, count, false);
        };
        int64_t c = 0;
        for (; c + kLanes <= args.block.columns; c += kLanes) finish(c, kLanes);
        if (c < args.block.columns) finish(c, args.block.columns - c);
    }
}

inline void apply_epilogue(const EpilogueArgs& args) {
    const RealEpilogue epilogue = *args.epilogue;
    with_activation(epilogue, [&](auto activate) { finish_block(args, activate); });
}

}  // namespace convops::cpu::CONVOPS_ISA
