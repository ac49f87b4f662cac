// The safety net: any valid problem, one element at a time, with no workspace.
#pragma once

#include "cpu/model/cost.hpp"
#include "generic/element_evaluator.hpp"

namespace convops::cpu {

class Generic {
public:
    struct Config {};

    static Verdict check(const Request&, Config) { return accept(); }

    Generic(const Request& request, Config)
        : plain_weights_(request.problem.w),
          packs_(request.options.packed_weights),
          problem_(packs_ ? generic::with_dense_weights(request.problem) : request.problem),
          cycles_(4 * problem_.work() + 100 * real(generic::ElementEvaluator::count(problem_))),
          workers_(workers_for(cycles_, request.options)) {}

    Requirements requirements() const {
        // The surcharge keeps tiny problems, where no estimate means much, on the tuned families.
        return {.seconds = (cycles_ / real(workers_) + 10 * kForkJoinCycles) / kCyclesPerSecond,
                .packed_bytes = packs_ ? problem_.w.byte_span().size() : 0,
                .packed_format = packed_format_id(problem_, "generic")};
    }

    void pack(const void* weights, void* packed, const Queue&) const {
        for (int64_t i = 0; i < problem_.w.size(); ++i) {
            const Coord at = problem_.w.coord(i);
            store_element(packed, problem_.w.dtype, problem_.w.offset(at),
                          load_element(weights, problem_.w.dtype, plain_weights_.offset(at)));
        }
    }

    void run(const Buffers& buffers, std::byte*, const Queue& queue) const {
        const generic::ElementEvaluator evaluator(problem_, buffers);
        parallel_items(queue.pool, workers_, generic::ElementEvaluator::count(problem_),
                       [&](int64_t index) { evaluator.write(index); });
    }

private:
    Tensor plain_weights_;
    bool packs_;
    Problem problem_;
    double cycles_;
    int64_t workers_;
};

}  // namespace convops::cpu
