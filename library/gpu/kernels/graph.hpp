// A graph's nodes, for any dtypes and strides. Neighbouring threads write neighbouring elements of
// the result. The dtypes and the ops are the same for all threads, so their branches do not
// diverge.
#pragma once

#include "gpu/params/graph.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

CONVOPS_DEVICE Dims coordinates(const IndexSplitter& items, int64_t index) {
    Dims at{};
    CONVOPS_UNROLL
    for (int i = kMaxRank - 1; i >= 0; --i) {
        if (items.dims[i] == 1) continue;
        const int64_t outer = items.count <= kMaxIndex
                                  ? items.divisors[i].divide(static_cast<int>(index))
                                  : index / items.dims[i];
        at[i] = index - outer * items.dims[i];
        index = outer;
    }
    return at;
}

CONVOPS_DEVICE int64_t offset_at(const NodeOperand& operand, const Dims& at) {
    int64_t offset = 0;
    CONVOPS_UNROLL
    for (int i = 0; i < kMaxRank; ++i) offset += at[i] * operand.strides[i];
    return offset;
}

struct GenericElementwise {
    using Params = NodeParams<ElementwiseProblem>;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& params) {
        const ElementwiseProblem& problem = params.problem;
        for (int64_t i = grid_thread_index(); i < params.items.count; i += grid_size()) {
            const Dims at = coordinates(params.items, i);
            if (problem.is_lookup()) {
                look_up(params, at);
                continue;
            }
            float value = read(params, 1, at);
            int next_input = 2;
            CONVOPS_ROLLED
            for (int k = 0; k < problem.op_count; ++k) {
                const ElementOp& op = problem.ops[k];
                value = op.apply(value, op.is_binary() ? read(params, next_input, at) : 0);
                next_input += op.is_binary() ? 1 : 0;
            }
            const NodeOperand& result = problem.operands[0];
            result.store(params.buffers[0], offset_at(result, at), value);
        }
    }

    CONVOPS_DEVICE static void look_up(const Params& params, const Dims& at) {
        const auto bytes = [&](int index) {
            return static_cast<uint8_t*>(params.buffers[index]) +
                   offset_at(params.problem.operands[index], at);
        };
        *bytes(0) = bytes(2)[*bytes(1)];
    }

    CONVOPS_DEVICE static float read(const Params& params, int index, const Dims& at) {
        const NodeOperand& operand = params.problem.operands[index];
        return operand.load(params.buffers[index], offset_at(operand, at));
    }
};

// A warp takes a row, and reads it three times: for the mean, the variance and the result.
struct GenericLayerNorm {
    using Params = NodeParams<LayerNormProblem>;
    static constexpr int kThreads = 128;

    CONVOPS_DEVICE static void run(const Params& params) {
        const int64_t warps = grid_size() / warp_size();
        for (int64_t row = grid_thread_index() / warp_size(); row < params.items.count;
             row += warps) {
            normalise(params, coordinates(params.items, row));
        }
    }

    CONVOPS_DEVICE static void normalise(const Params& params, const Dims& row) {
        constexpr int kLast = kMaxRank - 1;
        const LayerNormProblem& problem = params.problem;
        const int64_t columns = problem.dims[kLast];
        const int lane = thread_index() % warp_size();
        const int64_t first = offset_at(problem.x, row);
        const auto x = [&](int64_t c) {
            return problem.x.load(params.buffers[1], first + c * problem.x.strides[kLast]);
        };

        float sum = 0;
        for (int64_t c = lane; c < columns; c += warp_size()) sum += x(c);
        const float mean = warp_sum(sum) / static_cast<float>(columns);
        float squares = 0;
        for (int64_t c = lane; c < columns; c += warp_size()) {
            squares += (x(c) - mean) * (x(c) - mean);
        }
        const float factor =
            1 / sqrtf(warp_sum(squares) / static_cast<float>(columns) + problem.epsilon);

        const auto* scale = static_cast<const float*>(params.buffers[2]);
        const auto* bias = static_cast<const float*>(params.buffers[3]);
        const int64_t first_result = offset_at(problem.result, row);
        for (int64_t c = lane; c < columns; c += warp_size()) {
            const float value =
                (x(c) - mean) * factor * (scale ? scale[c] : 1) + (bias ? bias[c] : 0);
            problem.result.store(params.buffers[0],
                                 first_result + c * problem.result.strides[kLast], value);
        }
    }
};

// Its items have the axes (N, H, W, C).
struct GenericUpsample {
    using Params = NodeParams<UpsampleProblem>;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& params) {
        const UpsampleProblem& problem = params.problem;
        for (int64_t i = grid_thread_index(); i < params.items.count; i += grid_size()) {
            const Dims at = coordinates(params.items, i);
            const SourceTaps rows = problem.height.taps(at[1]);
            const SourceTaps columns = problem.width.taps(at[2]);
            const auto line = [&](int64_t y) {
                return blend(columns, [&](int64_t x) {
                    return problem.x.load(params.buffers[1],
                                          offset_at(problem.x, {at[0], at[3], y, x}));
                });
            };
            problem.result.store(params.buffers[0],
                                 offset_at(problem.result, {at[0], at[3], at[1], at[2]}),
                                 blend(rows, line));
        }
    }

    template <class Read>
    CONVOPS_DEVICE static float blend(const SourceTaps& taps, Read read) {
        if (taps.weight == 0) return read(taps.first);
        return read(taps.first) * (1 - taps.weight) + read(taps.second) * taps.weight;
    }
};

}  // namespace convops::gpu
