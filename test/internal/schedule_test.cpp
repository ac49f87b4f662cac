// The bundled suites, planned for many cores. Planning runs nothing, so any machine can check it.
#include <filesystem>

#include "described_cpu.hpp"
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {
namespace {

constexpr double kMostImbalance = 1.6;
constexpr double kLeastTileFill = 0.4;
constexpr int64_t kMostWorkspaceBytesPerWorker = 8 << 20;
constexpr double kLargeLayerWork = 2e9;  // multiply-adds

// Each has NEON too, for a build that has no x86 instances.
const std::array<Context, 3>& servers() {
    const auto describe = [](const std::string& model, std::set<std::string_view> isas,
                             const CpuHardware& hardware) {
        isas.insert({"baseline", "neon", "avx2"});
        return make_context(built_catalog(), std::make_shared<DescribedCpu>(model, isas, hardware));
    };
    static const std::array contexts = {describe("Zen 3", {}, {.l3_bytes = 32 << 20}),
                                        describe("Zen 5", {"avx512", "avx512bf16"},
                                                 {.l1_bytes = 48 << 10,
                                                  .l2_bytes = 1 << 20,
                                                  .l3_bytes = 32 << 20,
                                                  .bf16_dots_per_cycle = 2,
                                                  .spare_adds_per_cycle = 2}),
                                        describe("Emerald Rapids", {"avx512", "avx512bf16"},
                                                 {.l1_bytes = 48 << 10,
                                                  .l2_bytes = 2 << 20,
                                                  .l3_bytes = 32 << 20,
                                                  .l2_bytes_per_cycle = 25,
                                                  .l3_bytes_per_cycle = 10,
                                                  .memory_bytes_per_cycle = 5,
                                                  .bf16_dots_per_cycle = 0.7})};
    return contexts;
}

Requirements plan(const Context& server, const Problem& problem, int64_t threads) {
    const Options options{.packed_weights = problem.reads_weights(), .threads = threads};
    return select(server, problem, options).candidate.requirements;
}

void check_plans(const Context& server, const Json& json) {
    const Problem problem = resolve_json(json).problem;
    // A head of two outputs fills no tile, however it is cut.
    const double uncut_fill = plan(server, problem, 1).balance.tile_fill;
    for (const int64_t threads : {8, 24, 56, 128}) {
        const Requirements requirements = plan(server, problem, threads);
        const Balance& balance = requirements.balance;
        INFO(json.dump() << " on " << balance.workers << " of " << threads << " threads of "
                         << server.device->info().model);
        CHECK(balance.imbalance <= kMostImbalance);
        CHECK(balance.tile_fill >= std::min(kLeastTileFill, uncut_fill));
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
                if (problem["dtype"] == "f16") continue;
                for (const Context& server : servers()) check_plans(server, problem);
            }
        }
    }
}

TEST_CASE("a small layer takes a part of the team", "[schedule]") {
    const Json layer = parse_json(R"({"op":"conv","input":[1,960,7,7],"out_channels":960,
        "groups":960,"kernel":3,"pad":1,"layout":"channels_last"})");
    for (const Context& server : servers()) {
        const Balance balance = plan(server, resolve_json(layer).problem, 128).balance;
        CHECK(balance.workers > 1);
        CHECK(balance.workers <= 64);
        CHECK(balance.tile_fill > 0.8);
    }
}

TEST_CASE("no plan lists a billion windows that lie on padding", "[schedule]") {
    const Json layer = parse_json(R"({"op":"avg_pool","direction":"bwd_data","input":[1,16,9],
        "kernel":3,"stride":1,"pad_end":1000000000,"count_include_pad":false})");
    const Problem problem = resolve_json(layer).problem;
    for (const Candidate& candidate : find_candidates(cpu_context(), problem, {})) {
        CHECK(candidate.instance->id().variant == "generic");
    }
}

TEST_CASE("the model keeps clear of choices that are several times slower", "[schedule]") {
    const Context& zen3 = servers().front();
    const auto chosen = [&](const char* layer) {
        const Problem problem = resolve_json(parse_json(layer)).problem;
        return select(zen3, problem, {.threads = 2}).candidate.instance->id();
    };
    // Axis by axis, one worker would take it all.
    CHECK(chosen(R"({"op":"adaptive_avg_pool","input":[1,24,48,48,48],"output_size":1,
        "layout":"channels_last"})")
              .variant == "global");
    // The baseline's four lanes fit these, but it converts f16 one value at a time.
    CHECK(std::string(
              chosen(R"({"op":"conv","input":[4,4,256,256],"out_channels":4,"groups":4,"kernel":5,
        "pad":2,"dtype":"f16","layout":"channels_last"})")
                  .isa) != "baseline");
}

}  // namespace convops::test
