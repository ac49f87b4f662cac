// Every instance that this machine can run, against the reference.
#include <filesystem>

#include "constant_average.hpp"
#include "core/catalog/build.hpp"
#include "core/problem/names.hpp"
#include "cramped_cpu.hpp"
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

TEST_CASE("random problems pass where they overflow every cache", "[random]") {
    const CpuHardware tiny{.l1_bytes = 4 << 10, .l2_bytes = 16 << 10, .l3_bytes = 1 << 10};
    const Context context =
        make_context(built_catalog(),
                     std::make_shared<CrampedCpu>(cpu_context().device->info().isa.c_str(), tiny));
    Walk(context).check_random(5'000'000, 500);
}

TEST_CASE("long int8 sums of few pixels are right with plain weights", "[long_sums]") {
    Json layer = parse_json(R"({"dtype":"u8","out_channels":18,"kernel":1,
                                "operands":{"output":{"dtype":"f32"}}})");
    layer["input"] = {1, 70000, GENERATE(1, 2, 5)};
    const auto resolved = std::make_shared<const ResolvedProblem>(resolve_json(layer));
    const Options options{.instance = "*.long_*", .threads = 2};
    const TestBench bench(*cpu_context().device, resolved->problem, {});
    const auto candidates = find_candidates(cpu_context(), resolved->problem, options);
    REQUIRE(!candidates.empty());
    for (const Candidate& candidate : candidates) {
        INFO(layer.dump() << " on " << candidate.instance->name());
        const Plan plan(cpu_context(), resolved, options, {candidate, Source::kNamed});
        CHECK(bench.verify(bench.enter(plan)).value_or("") == "");
    }
}

TEST_CASE("long averages do not drift", "[long_sums]") {
    check_long_averages(cpu_context());
    const char* row = R"({"op":"adaptive_avg_pool","input":[1,1,20000000],"output_size":1})";
    check_constant_average(cpu_context(), parse_json(row), 1);
}

namespace {

std::vector<Json> bundled_layers() {
    std::vector<Json> layers;
    for (const auto& file :
         std::filesystem::directory_iterator(CONVOPS_SOURCE_DIR "/profiler/suites")) {
        std::ranges::move(read_problems("profiler/suites/" + file.path().filename().string()),
                          std::back_inserter(layers));
    }
    REQUIRE(layers.size() > 100);
    return layers;
}

// The layer as it is, and on the square images that its window fits.
std::vector<Problem> at_other_sizes(Json layer) {
    std::vector<Problem> problems{resolve_json(layer).problem};
    for (const int64_t side : {1, 2, 7, 301}) {
        std::fill(layer["input"].begin() + 2, layer["input"].end(), side);
        try {
            problems.push_back(resolve_json(layer).problem);
        } catch (const Failure& failure) {
            REQUIRE(failure.status() == Status::kInvalid);
        }
    }
    return problems;
}

}  // namespace

TEST_CASE("no layer of a bundled suite runs on a generic instance", "[selection]") {
    for (const Json& layer : bundled_layers()) {
        std::vector<Json> problems = variations(layer);
        std::ranges::move(variations(layer, kF64Alone), std::back_inserter(problems));
        for (const Json& problem : quantized_variations(layer, kFp8Dtypes)) {
            if (refusal_of(problem) == "ok") problems.push_back(problem);
        }
        for (Json& problem : problems) {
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

TEST_CASE("weights that are packed for one image size serve the others", "[selection]") {
    const int64_t math = GENERATE(0, 1);
    for (const Json& layer : bundled_layers()) {
        if (!layer.contains("out_channels")) continue;
        std::vector<Json> kinds = quantized_variations(layer);
        for (const Json& kind :
             variations(layer, std::array{DType::kF32, DType::kBF16, DType::kF64})) {
            if (kind["direction"] != "bwd_weight") kinds.push_back(kind);
        }
        for (const Json& kind : kinds) {
            const std::vector<Problem> sizes = at_other_sizes(kind);
            for (const Problem& first : sizes) {
                Options options{.packed_weights = true, .math = math, .threads = 2};
                const Candidate packer = select(cpu_context(), first, options).candidate;
                options.packed_format = packer.requirements.packed_format;
                for (const Problem& other : sizes) {
                    INFO(packer.instance->name() << " from " << first.axes[2].in << " to "
                                                 << other.axes[2].in << ": " << kind.dump());
                    CHECK_NOTHROW(find_candidates(cpu_context(), other, options));
                }
            }
        }
    }
}

TEST_CASE("every valid problem runs with no workspace", "[selection]") {
    for (uint64_t seed = 0; seed < 200; ++seed) {
        const Problem problem = resolve_json(random_case(seed).problem).problem;
        const Options options{.workspace_limit = 0};
        CHECK(select(cpu_context(), problem, options).candidate.workspace_bytes(options) == 0);
    }
}

}  // namespace convops::test
