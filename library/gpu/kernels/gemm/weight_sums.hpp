// Sums each row of a quantized GEMM's packed weights over the taps of each phase. A warp takes a
// row, and the sums follow the weights.
#pragma once

#include "gpu/kernels/codes.hpp"
#include "gpu/params/gemm.hpp"

namespace convops::gpu {

struct SumWeights {
    using Params = SumWeightsParams;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& p) {
        const int row = block_index() * (kThreads / warp_size()) + thread_index() / warp_size();
        if (row >= p.rows) return;
        const GemmPhase& phase = p.phases[block_index(1)];
        const auto* weights = static_cast<const Codes<4>*>(p.packed) + row * p.row_words;
        const int lane = thread_index() % warp_size();
        uint32_t sum = 0;
        for (int column = lane; column < phase.column_count; column += warp_size()) {
            const uint32_t piece =
                phase.weight_first + phase.column_weight.of(phase.columns.quotients(column));
            for (int word = 0; word < p.piece_words; ++word) {
                const auto codes = load_codes<4>(weights + piece * p.piece_words + word);
                CONVOPS_UNROLL
                for (int i = 0; i < 4; ++i) sum += static_cast<int8_t>(byte_of(codes, i));
            }
        }
        sum = warp_sum(sum);
        if (lane != 0) return;
        store_global(advance(p.packed, phase.weight_sums_at + int64_t{row} * kSumBytes), sum);
    }
};

}  // namespace convops::gpu
