// Every instance that this machine can run, against the reference.
#include <filesystem>

#include "constant_average.hpp"
#include "core/catalog/build.hpp"
#include "core/problem/names.hpp"
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {

TEST_CASE("every instance is reached, and right", "[families]") {
    Walk walk(cpu_context());
    walk.check_file("test/cases/families.jsonl");
    CHECK(walk.unreached() == std::vector<std::string>{});
}

TEST_CASE("an instance of each family is right", "[one_per_family]") {
    Walk(cpu_context()).check_sample("test/cases/families.jsonl");
}

TEST_CASE("the edge cases pass on every instance", "[edge]") {
    Walk(cpu_context()).check_file("test/cases/edge_cases.jsonl");
}

TEST_CASE("random problems pass on every instance", "[random]") {
    Walk(cpu_context()).check_random(0, 3000);
}

TEST_CASE("long averages do not drift", "[long_sums]") {
    check_long_averages(cpu_context());
    const char* row = R"({"op":"adaptive_avg_pool","input":[1,1,20000000],"output_size":1})";
    check_constant_average(cpu_context(), parse_json(row), 1);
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
                    const Choice choice =
                        select(cpu_context(), resolve_json(problem).problem, {.threads = 2});
                    REQUIRE(choice.candidate.instance->id().variant != "generic");
                }
            }
        }
    }
    CHECK(layers > 100);
}

TEST_CASE("every valid problem runs with no workspace", "[selection]") {
    for (uint64_t seed = 0; seed < 200; ++seed) {
        const Problem problem = resolve_json(random_case(seed).problem).problem;
        const Options options{.workspace_limit = 0};
        CHECK(select(cpu_context(), problem, options).candidate.workspace_bytes(options) == 0);
    }
}

}  // namespace convops::test
