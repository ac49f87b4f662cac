// Every instance that this machine can run, against the reference.
#include <filesystem>

#include "core/build.hpp"
#include "core/names.hpp"
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {
namespace {

// Each problem in every direction, dtype and layout, with and without its optional operand.
void walk_file(Walk& walk, const std::string& path) {
    for (const Json& given : read_problems(path)) {
        const std::string op = given["op"];
        for (Json problem : variations(given)) {
            walk.check(make_case(problem));
            if (op.ends_with("avg_pool")) continue;
            problem[op.ends_with("max_pool") ? "indices" : "bias"] = true;
            Case test_case = make_case(problem);
            if (!given.contains("fill")) test_case.setup.fill = Fill::kIntegers;
            walk.check(test_case);
        }
    }
}

void walk_families(const Context& context) {
    Walk walk(context);
    walk_file(walk, "test/cases/families.jsonl");
    CHECK(walk.unreached() == std::vector<std::string>{});
}

void walk_random(const Context& context, uint64_t first_seed) {
    Walk walk(context);
    for (int64_t i = 0; i < scaled(3000); ++i) walk.check(random_case(first_seed + i));
}

}  // namespace

TEST_CASE("every instance is reached, and right", "[families]") { walk_families(cpu_context()); }

TEST_CASE("every 16-lane tile is reached, and right", "[wide]") { walk_families(wide_context()); }

TEST_CASE("the edge cases pass on every instance", "[edge]") {
    Walk walk(cpu_context());
    walk_file(walk, "test/cases/edge_cases.jsonl");
}

TEST_CASE("the edge cases pass on every 16-lane tile", "[wide]") {
    Walk walk(wide_context());
    walk_file(walk, "test/cases/edge_cases.jsonl");
}

TEST_CASE("random problems pass on every instance", "[random]") { walk_random(cpu_context(), 0); }

TEST_CASE("random problems pass on every 16-lane tile", "[wide]") {
    walk_random(wide_context(), 1'000'000);
}

TEST_CASE("no layer of a bundled suite runs on a generic instance", "[selection]") {
    int64_t layers = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(CONVOPS_SOURCE_DIR "/profiler/suites")) {
        for (const Json& layer :
             read_problems("profiler/suites/" + file.path().filename().string())) {
            ++layers;
            for (Json problem : variations(layer)) {
                for (const char* output_layout : {"channels_first", "channels_last"}) {
                    problem["operands"]["output"]["layout"] = output_layout;
                    INFO(problem.dump());
                    const Choice choice = select(
                        cpu_context(), description_from_json(problem).problem, {.threads = 2});
                    REQUIRE(choice.candidate.instance->id().variant != "generic");
                }
            }
        }
    }
    CHECK(layers > 100);
}

TEST_CASE("every valid problem runs with no workspace", "[selection]") {
    for (uint64_t seed = 0; seed < 200; ++seed) {
        const Problem problem = description_from_json(random_case(seed).problem).problem;
        const Options options{.workspace_limit = 0};
        CHECK(select(cpu_context(), problem, options).candidate.workspace_bytes(options) == 0);
    }
}

}  // namespace convops::test
