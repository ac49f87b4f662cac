// Every quantized instance that this machine can run, against the reference and each other.
#include <filesystem>

#include "cramped_cpu.hpp"
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {

TEST_CASE("every quantized instance is reached, and right", "[quantized][one_per_family]") {
    Walk walk(cpu_context());
    walk.check_quantized_file("test/cases/quantized.jsonl");
    CHECK(walk.unreached(kInt8Dtypes) == std::vector<std::string>{});
}

TEST_CASE("no quantized layer of a bundled suite runs on a generic instance", "[quantized]") {
    for (const auto& file :
         std::filesystem::directory_iterator(CONVOPS_SOURCE_DIR "/profiler/suites")) {
        for (const Json& layer :
             read_problems("profiler/suites/" + file.path().filename().string())) {
            for (const Json& problem : quantized_variations(layer)) {
                INFO(problem.dump());
                const Choice choice =
                    select(cpu_context(), resolve_json(problem).problem, {.threads = 2});
                REQUIRE(choice.candidate.instance->id().variant != "generic");
            }
        }
    }
}

TEST_CASE("random problems pass when tiny caches cut them into many blocks", "[quantized]") {
    const Context context = make_context(built_catalog(), std::make_shared<CrampedCpu>("cramped"));
    Walk(context).check_random_quantized(2'000'000, 500);
}

TEST_CASE("the edge cases pass on every quantized instance", "[quantized]") {
    Walk(cpu_context()).check_quantized_file("test/cases/edge_cases.jsonl");
}

TEST_CASE("random problems pass on every quantized instance", "[quantized][random]") {
    Walk(cpu_context()).check_random_quantized(0, 1000);
}

}  // namespace convops::test
