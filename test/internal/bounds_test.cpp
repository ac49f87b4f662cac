// Operands at the edge of mapped memory, and operands past 2^31 elements.
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {

TEST_CASE("no instance reads before or past its operands", "[fence]") {
    for (const Json& given : read_problems("test/cases/families.jsonl")) {
        for (const Json& problem : variations(given)) {
            if (problem["dtype"] != "bf16") run_fenced(cpu_context(), problem, true);
        }
    }
    for (int64_t seed = 0; seed < scaled(1000); ++seed) {
        run_fenced(cpu_context(), random_case(4'000'000 + seed).problem, seed % 3 != 0);
    }
}

TEST_CASE("no instance of f64 or fp8 reads before or past its operands", "[fence]") {
    for (int64_t seed = 0; seed < scaled(300); ++seed) {
        run_fenced(cpu_context(), random_f64_case(5'000'000 + seed).problem, seed % 3 != 0);
        run_fenced(cpu_context(), random_fp8_case(5'000'000 + seed).problem, seed % 3 != 0);
    }
}

TEST_CASE("no quantized instance reads before or past its operands", "[quantized]") {
    for (const Json& given : read_problems("test/cases/quantized.jsonl")) {
        for (const Json& problem : quantized_variations(given)) {
            run_fenced(cpu_context(), problem, true);
        }
    }
    for (int64_t seed = 0; seed < scaled(400); ++seed) {
        run_fenced(cpu_context(), random_quantized_case(4'000'000 + seed).problem, seed % 3 != 0);
    }
}

// It needs 10 GB of memory and some minutes, so it runs only when named.
TEST_CASE("tensors past 2^31 elements work on tuned instances", "[.large]") {
    const Json json = parse_json(GENERATE(
        R"({"op":"conv","input":[1,16,11600,11600],"out_channels":16,"kernel":[1,2],
            "layout":"channels_last"})",
        R"({"op":"conv","direction":"bwd_data","input":[2,16,8200,8200],"out_channels":16,
            "kernel":3,"stride":2,"groups":16})",
        R"({"op":"conv","direction":"bwd_weight","input":[33000,16,64,64],"out_channels":16,
            "kernel":2,"stride":8,"layout":"channels_last"})",
        R"({"op":"max_pool","input":[3,64,3400,3400],"kernel":4,"indices":true})",
        R"({"op":"avg_pool","direction":"bwd_data","input":[1,32,8200,8200],"kernel":4,
            "layout":"channels_last"})"));
    Json half = json;
    half["dtype"] = "f16";
    INFO(half.dump());
    const auto resolved = std::make_shared<const ResolvedProblem>(resolve_json(half));
    const Problem& problem = resolved->problem;
    REQUIRE(problem.x.size() > int64_t{1} << 31);

    const Options options{.threads = 2};
    const Plan plan(cpu_context(), resolved, options, select(cpu_context(), problem, options));
    REQUIRE(plan.instance().id().variant != "generic");
    const TestBench bench(*cpu_context().device, problem, {});
    CHECK(bench.verify(bench.enter(plan)).value_or("right") == "right");
}

}  // namespace convops::test
