// The epilogue, in place on a finished block.
#pragma once

#include "cpu/kernels/data/activations.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <class Activate>
void finish_block(const EpilogueArgs& given, Activate activate) {
    const EpilogueArgs args = given;  // a copy, which the stores cannot alias
    const Vec alpha = splat(args.epilogue->alpha);
    const Vec beta = splat(args.epilogue->beta);
    for (int64_t r = 0; r < args.block.rows; ++r) {
        float* row = args.block.data + r * args.block.pitch;
        const auto finish = [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
            const auto read = [&](const float* from) {
                return count == kLanes ? load(from + c) : load_n(from + c, count);
            };
            Vec x = read(row) * alpha;
            if (args.bias) x += read(args.bias + r * args.bias_pitch);
            if (args.addend) x = fma(read(args.addend + r * args.addend_pitch), beta, x);
            if (args.slopes) x = x < 0.0F ? x * read(args.slopes + r * args.slopes_pitch) : x;
            store_or_add(activate(x), row + c, count, false);
        };
        int64_t c = 0;
        for (; c + kLanes <= args.block.columns; c += kLanes) finish(c, kLanes);
        if (c < args.block.columns) finish(c, args.block.columns - c);
    }
}

inline void apply_epilogue(const EpilogueArgs& args) {
    with_activation(*args.epilogue, [&](auto activate) { finish_block(args, activate); });
}

}  // namespace convops::cpu::CONVOPS_ISA
