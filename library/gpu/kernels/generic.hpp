// One thread for each item of an evaluator, with 64-bit indices and any strides.
#pragma once

#include "gpu/params/generic.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

template <class Evaluator>
struct GenericEvaluate {
    using Params = GenericParams;
    static constexpr int kThreads = 128;

    CONVOPS_DEVICE static void run(const Params& params) {
        const Evaluator evaluator(params.problem, params.buffers);
        for (int64_t i = grid_thread_index(); i < params.count; i += grid_size()) {
            evaluator.write(i);
        }
    }
};

template <class Bits>
struct GenericRestride {
    using Params = RestrideParams;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& params) {
        for (int64_t i = grid_thread_index(); i < params.to.size(); i += grid_size()) {
            const Coord at = params.to.coord(i);
            static_cast<Bits*>(params.target)[params.to.offset(at)] =
                static_cast<const Bits*>(params.source)[params.from.offset(at)];
        }
    }
};

}  // namespace convops::gpu
