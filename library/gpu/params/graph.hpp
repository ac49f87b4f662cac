// The parameters of the kernels for a graph's nodes.
#pragma once

#include "core/graph/node_problems.hpp"
#include "gpu/params/divisor.hpp"
#include "gpu/params/kernel.hpp"

namespace convops::gpu {

// Splits an index into coordinates, the last of which varies fastest.
struct IndexSplitter {
    Dims dims{};
    std::array<Divisor, kMaxRank> divisors{};
    int64_t count = 1;

    constexpr explicit IndexSplitter(const Dims& sizes) : dims(sizes) {
        for (int i = 0; i < kMaxRank; ++i) {
            divisors[i] = Divisor(std::min(dims[i], kMaxIndex));
            count *= dims[i];
        }
    }
};

template <class Problem>
struct NodeParams {
    Problem problem;
    IndexSplitter items;  // what one thread, or for layer norm one warp, takes at a time
    std::array<void*, kMaxNodeOperands> buffers;
};

struct GraphKernels {
    Kernel<NodeParams<ElementwiseProblem>> elementwise;
    Kernel<NodeParams<LayerNormProblem>> layer_norm;
    Kernel<NodeParams<UpsampleProblem>> upsample;
};

GraphKernels graph_kernels();

}  // namespace convops::gpu
