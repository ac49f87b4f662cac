// The safety net: any valid problem, one item at a time, with no workspace.
#pragma once

#include "cpu/schedule/partition.hpp"
#include "generic/evaluators.hpp"

namespace convops::cpu {

class Generic {
public:
    struct Config {};

    static Verdict check(const Request&, Config) { return accept(); }

    static TimeBound time_bound(const Request& request, Config) {
        const double cycles = kTermCycles * request.problem.work() / real(request.options.threads);
        return {(cycles + kSurchargeCycles) / request.hardware.cpu.cycles_per_second};
    }

    Generic(const Request& request, Config)
        : plain_weights_(request.problem.w),
          packs_(request.options.packed_weights),
          problem_(packs_ ? generic::with_dense_weights(request.problem) : request.problem),
          cpu_(request.hardware.cpu),
          items_(generic::items_of(problem_)),
          cycles_(kTermCycles * items_.terms + kElementCycles * real(items_.count)),
          team_(team_for(cycles_, request.options.threads)) {}

    Requirements requirements() const {
        return {
            .seconds = (cycles_ / real(team_.workers) + kSurchargeCycles) / cpu_.cycles_per_second,
            .packed_bytes = packs_ ? problem_.w.byte_span().size() : 0,
            .packed_format = packed_format_id(problem_, "generic")};
    }

    void pack(const void* weights, void* packed, const Queue&) const {
        for (int64_t i = 0; i < problem_.w.size(); ++i) {
            const Coord at = problem_.w.coord(i);
            store_element(
                packed, problem_.w.dtype, problem_.w.offset(at),
                load_element<double>(weights, problem_.w.dtype, plain_weights_.offset(at)));
        }
    }

    void run(const Buffers& buffers, std::byte*, const Queue& queue) const {
        generic::with_evaluator(problem_.kind, problem_.dtype(), [&]<class Evaluator>() {
            const Evaluator evaluator(problem_, buffers);
            parallel_items(queue.pool, team_, items_.count, [&](int64_t i) { evaluator.write(i); });
        });
    }

private:
    static constexpr double kTermCycles = 4;
    static constexpr double kElementCycles = 100;
    // The surcharge keeps tiny problems, where no estimate means much, on the tuned families.
    static constexpr double kSurchargeCycles = 10 * kForkJoinCycles;

    Tensor plain_weights_;
    bool packs_;
    Problem problem_;
    CpuHardware cpu_;
    generic::Items items_;
    double cycles_;
    Team team_;
};

}  // namespace convops::cpu
