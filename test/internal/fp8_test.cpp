// fp8: every instance, a result that is worked out by hand, and the rules.
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {

TEST_CASE("every fp8 instance is reached, and right", "[fp8]") {
    Walk walk(cpu_context());
    const auto check = [&](const Json& given) {
        for (const Json& problem : quantized_variations(given, kFp8Dtypes)) {
            if (refusal_of(problem) == "ok") walk.check(make_case(problem), Instances::kUnreached);
        }
    };
    for (Json given : read_problems("test/cases/families.jsonl")) {
        check(given);
        if (given["op"] != "conv") continue;
        given["op"] = "conv_transpose";
        check(given);
    }
    CHECK(walk.unreached(kFp8Dtypes) == std::vector<std::string>{});
}

TEST_CASE("random problems pass in fp8", "[random]") {
    Walk(cpu_context()).check_random(3'000'000, 500, random_fp8_case);
}

TEST_CASE("each scale of fp8 has its place, and the store saturates", "[fp8]") {
    const auto resolved = std::make_shared<const ResolvedProblem>(resolve_json(parse_json(
        R"({"op":"conv","dtype":"e4m3","input":[1,2,1],"out_channels":3,"kernel":1,"bias":true,)"
        R"("addend":true,"activation":"relu","operands":{"weights":{"dtype":"e5m2"}}})")));
    std::array<uint8_t, 2> x = {0x40, 0x44};                          // 2, 3
    std::array<uint8_t, 6> w = {0x3c, 0x40, 0xbc, 0xbc, 0x60, 0x60};  // 1, 2; -1, -1; 512, 512
    std::array<uint8_t, 3> addend = {0x48, 0x48, 0x48};               // 4
    std::array scale = {0.5F, 1.0F, 1.0F};
    std::array bias = {1.0F, 1.0F, 1.0F};
    float addend_scale = 0.25F;
    float output_scale = 3;
    for (const Candidate& candidate : find_candidates(cpu_context(), resolved->problem, {})) {
        INFO(candidate.instance->name());
        const Plan plan(cpu_context(), resolved, {}, {candidate, Source::kNamed});
        std::vector<std::byte> workspace(plan.workspace_bytes());
        std::array<uint8_t, 3> y = {1, 1, 1};
        plan.run({.x = x.data(),
                  .w = w.data(),
                  .y = y.data(),
                  .bias = bias.data(),
                  .addend = addend.data(),
                  .scale = scale.data(),
                  .output_scale = &output_scale,
                  .addend_scale = &addend_scale},
                 workspace.data(), plan.workspace_bytes(), nullptr);
        // (8 * 0.5 + 1 + 1) * 3 = 18; the ReLU takes -3 to 0; and 7,686 saturates at 448.
        CHECK(y == std::array<uint8_t, 3>{0x59, 0x00, 0x7e});
    }
}

TEST_CASE("what fp8 does not serve is refused with its cause", "[fp8]") {
    const auto refusal = [](const char* changes) {
        Json given = parse_json(
            R"({"op":"conv","dtype":"f8_e4m3","input":[1,1,1],"out_channels":1,"kernel":1})");
        given.update(parse_json(changes));
        return refusal_of(given);
    };
    CHECK_HOLDS(refusal(R"({"direction":"bwd_data"})"), "fwd only");
    CHECK_HOLDS(refusal(R"({"alpha":2})"), "must be 1 with f8_e4m3");
    CHECK_HOLDS(refusal(R"({"weights_zero_point":"per_tensor"})"), "u8 or s8 only");
    CHECK_HOLDS(refusal(R"({"operands":{"weights":{"dtype":"s8"}}})"),
                "weights (s8) must be f8_e4m3");
    CHECK_HOLDS(refusal(R"({"operands":{"output":{"dtype":"u8"}}})"), "output (u8) must be fp8");
    CHECK_HOLDS(refusal(R"({"dtype":"f16","operands":{"output":{"dtype":"e5m2"}}})"),
                "output (f8_e5m2) must be f32");
}

}  // namespace convops::test
