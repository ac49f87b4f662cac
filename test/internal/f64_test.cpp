// f64: every instance, the precision of the reference and of the activations, and the rules.
#include "core/problem/f64_activations.hpp"
#include "core/problem/names.hpp"
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {

TEST_CASE("every f64 instance is reached, and right", "[f64]") {
    Walk walk(cpu_context());
    walk.check_file("test/cases/families.jsonl", Instances::kAll, kF64Alone);
    CHECK(walk.unreached(kF64Alone) == std::vector<std::string>{});
}

TEST_CASE("the edge cases pass in f64", "[edge]") {
    Walk(cpu_context()).check_file("test/cases/edge_cases.jsonl", Instances::kAll, kF64Alone);
}

TEST_CASE("random problems pass in f64", "[random]") {
    Walk(cpu_context()).check_random(2'000'000, 800, random_f64_case);
}

TEST_CASE("the reference keeps what sums in f64 lose", "[f64]") {
    const char* dot = R"({"op":"conv","dtype":"f64","input":[1,4,1],"out_channels":1,"kernel":1})";
    const Problem problem = resolve_json(parse_json(dot)).problem;
    // (1 + 2^-30)^2 is 1 + 2^-29 + 2^-60.
    std::array x = {1 + 0x1p-30, 0x1p40, -1 - 0x1p-29, -0x1p40};
    std::array w = {1 + 0x1p-30, 1.0, 1.0, 1.0};
    CHECK(reference_result(problem, {.x = x.data(), .w = w.data()}, {}).value == 0x1p-60);
}

TEST_CASE("a result in f64 that is off by 2^-44 is caught", "[f64]") {
    const char* dot = R"({"op":"conv","dtype":"f64","input":[1,1,1],"out_channels":1,"kernel":1})";
    const Problem problem = resolve_json(parse_json(dot)).problem;
    double x = 0;
    double w = 0;
    double y = 0;
    const Buffers buffers{.x = &x, .w = &w, .y = &y};
    fill_operands(problem, buffers, Fill::kNormal, 1);
    CHECK(x != static_cast<float>(x));
    const ReferenceCheck check(problem, buffers, Fill::kNormal, 0);
    y = x * w;
    CHECK(!check.compare(buffers, {}));
    y *= 1 + 0x1p-44;
    CHECK(check.compare(buffers, {}));
}

TEST_CASE("the activations in f64 agree with the C library's", "[f64]") {
    std::vector<double> arguments = {0, 1e300, INFINITY, NAN};
    for (int i = 0; i < 1000; ++i) {
        arguments.insert(arguments.end(), {i * 0.0413, std::pow(0.9, i - 70)});
    }
    for (size_t kind = 0; kind < kNames<Activation>.size(); ++kind) {
        const EpilogueF64 epilogue{
            .activation = static_cast<Activation>(kind), .slope = 0.3, .clamp_max = 0.7};
        for (const double size : arguments) {
            for (const double x : {size, -size}) {
                const double got = activate_scalar(epilogue, x);
                const double expected = reference_activation(epilogue, x);
                // Only the functions that are not zero at zero have an error of another scale.
                const bool passes_zero = reference_activation(epilogue, 0) == 0;
                const double allowed = 0x1p-50 * (passes_zero ? std::abs(x) : 1);
                if (got == expected || (std::isnan(got) && std::isnan(expected))) continue;
                if (std::abs(got - expected) <= allowed) continue;
                FAIL(fmt::format("{}({}) is {}, not {}", name_of(epilogue.activation), x, got,
                                 expected));
            }
        }
    }
    SUCCEED();
}

TEST_CASE("only a problem in f64 keeps all the bits of its epilogue", "[f64]") {
    Json given = parse_json(R"({"op":"avg_pool","input":[1,1,2],"kernel":2,"alpha":1.0000000001,)"
                            R"("activation":"leaky_relu"})");
    const ResolvedProblem narrow = resolve_json(given);
    CHECK(narrow.problem.epilogue.alpha == 1);
    CHECK(narrow.problem.epilogue.slope == 0.01F);
    given["dtype"] = "float64";
    const ResolvedProblem wide = resolve_json(to_json(resolve_json(given)));
    CHECK(wide.problem.epilogue.alpha == 1.0000000001);
    CHECK(wide.problem.epilogue.slope == 0.01);
}

TEST_CASE("f64 mixes with no other type", "[f64]") {
    const auto refusal = [](const char* dtype, const char* role, const char* its_dtype) {
        Json given = parse_json(R"({"op":"conv","input":[1,1,1],"out_channels":1,"kernel":1})");
        given.update({{"dtype", dtype}, {"bias", true}});
        given["operands"][role]["dtype"] = its_dtype;
        return refusal_of(given);
    };
    CHECK_HOLDS(refusal("f64", "bias", "f32"), "bias (f32) must be f64");
    CHECK_HOLDS(refusal("f32", "output", "f64"), "output (f64) must be f32, f16 or bf16");
    CHECK_HOLDS(refusal("u8", "output", "f64"), "output (f64) must be u8, s8, s32, f32");
}

}  // namespace convops::test
