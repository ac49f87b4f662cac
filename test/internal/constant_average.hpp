// Averages of very many equal values, where a plain f32 sum drifts.
#pragma once

#include "core/verify/reference.hpp"
#include "problems.hpp"
#include "testing.hpp"

namespace convops::test {

// Holds every instance to the float64 result, on an f32 source in which each element is `value`.
inline void check_constant_average(const Context& context, const Json& json, float value) {
    constexpr double kMostRelativeError = 4e-6;
    const auto resolved = std::make_shared<const ResolvedProblem>(resolve_json(json));
    const Problem& problem = resolved->problem;
    const Device& device = *context.device;
    std::vector<float> source(problem.source().size(), value);
    std::vector<float> result(problem.result().size());
    const auto bind = [&](void* from, void* to) {
        return problem.writes_x() ? Buffers{.x = to, .y = from} : Buffers{.x = from, .y = to};
    };
    const double expected = reference_result(problem, bind(source.data(), nullptr), {}).value;

    const auto allocate = [&](int64_t bytes) {
        return std::shared_ptr<void>(device.allocate(bytes), [&](void* p) { device.release(p); });
    };
    const int64_t source_bytes = problem.source().byte_span().size();
    const int64_t result_bytes = problem.result().byte_span().size();
    const auto from = allocate(source_bytes);
    const auto to = allocate(result_bytes);
    device.copy(from.get(), source.data(), source_bytes, nullptr);
    for (const Candidate& candidate : find_candidates(context, problem, {})) {
        INFO(json.dump() << " on " << candidate.instance->name());
        const Plan plan(context, resolved, {}, {candidate, Source::kNamed});
        plan.run(bind(from.get(), to.get()), allocate(plan.workspace_bytes()).get(),
                 plan.workspace_bytes(), nullptr);
        device.copy(result.data(), to.get(), result_bytes, nullptr);
        CHECK(std::abs(result[0] / expected - 1) <= kMostRelativeError);
    }
}

inline void check_long_averages(const Context& context) {
    for (Json problem : read_problems("test/cases/long_averages.jsonl")) {
        for (const char* layout : {"channels_first", "channels_last"}) {
            problem["layout"] = layout;
            check_constant_average(context, problem, 0.1F);
        }
    }
}

}  // namespace convops::test
