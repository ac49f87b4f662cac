// The bundled suites, planned for many cores. Planning runs nothing, so any machine can check it.
#include <filesystem>

#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {
namespace {

constexpr double kMostImbalance = 1.6;
constexpr double kLeastTileFill = 0.4;
constexpr int64_t kMostWorkspaceBytesPerWorker = 8 << 20;
constexpr double kLargeLayerWork = 2e9;  // multiply-adds

Requirements plan(const Problem& problem, int64_t threads) {
    const Options options{.packed_weights = problem.reads_weights(), .threads = threads};
    return select(cpu_context(), problem, options).candidate.requirements;
}

void check_plans(const Json& json) {
    const Problem problem = resolve_json(json).problem;
    for (const int64_t threads : {8, 24, 56, 128}) {
        const Requirements requirements = plan(problem, threads);
        const Balance& balance = requirements.balance;
        INFO(json.dump() << " on " << balance.workers << " of " << threads << " threads");
        CHECK(balance.imbalance <= kMostImbalance);
        CHECK(balance.tile_fill >= kLeastTileFill);
        CHECK(requirements.workspace_bytes <= balance.workers * kMostWorkspaceBytesPerWorker);
        CHECK(balance.workers <= threads);
        if (problem.work() >= kLargeLayerWork) CHECK(4 * balance.workers >= 3 * threads);
    }
}

}  // namespace

TEST_CASE("every suite's layers are shared out well among many threads", "[schedule]") {
    for (const auto& file :
         std::filesystem::directory_iterator(CONVOPS_SOURCE_DIR "/profiler/suites")) {
        for (const Json& layer :
             read_problems("profiler/suites/" + file.path().filename().string())) {
            for (const Json& problem : variations(layer)) {
                if (problem["dtype"] != "f16") check_plans(problem);
            }
        }
    }
}

TEST_CASE("a small layer takes a part of the team", "[schedule]") {
    const Json layer = parse_json(R"({"op":"conv","input":[1,960,7,7],"out_channels":960,
        "groups":960,"kernel":3,"pad":1,"layout":"channels_last"})");
    const Balance balance = plan(resolve_json(layer).problem, 128).balance;
    CHECK(balance.workers > 1);
    CHECK(balance.workers <= 64);
    CHECK(balance.tile_fill > 0.8);
}

}  // namespace convops::test
