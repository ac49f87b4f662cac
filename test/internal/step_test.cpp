// The CPU's row programs, lookups and resampling against the reference, on each instruction set.
#include <cstdlib>
#include <set>

#include "core/catalog/build.hpp"
#include "core/verify/guarded_buffer.hpp"
#include "core/verify/step_reference.hpp"
#include "steps.hpp"
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {

TEST_CASE("the steps of graphs match the reference", "[steps]") {
    constexpr const char* kCap = "CONVOPS_MAX_ISA";
    const char* given = std::getenv(kCap);
    const std::string callers_cap = given ? given : "";
    std::set<std::string> checked;
    for (const char* cap : {"baseline", "neon", "avx2", "avx512"}) {
        setenv(kCap, cap, 1);
        const auto device = open_device(Backend::kCpu, 0);
        setenv(kCap, callers_cap.c_str(), 1);
        if (!checked.insert(device->info().isa).second) continue;
        check_steps(*device, checked.size() * 1'000'000, scaled(400), 20'000);
    }
}

TEST_CASE("a transposing copy keeps integers that floats cannot hold", "[steps]") {
    ProgramWriter copy;
    copy.store(0, copy.load(1));
    const auto transposed = [&]<class T>(std::array<T, 6> x, DType dtype, float scale) {
        const RowProblem problem{.dims = {1, 1, 1, 1, 3, 2},
                                 .operands = {{{dtype, {0, 0, 0, 0, 2, 1}, {scale}},
                                               {dtype, {0, 0, 0, 0, 1, 3}, {scale}}}},
                                 .operand_count = 2,
                                 .program = copy.program};
        const auto launch = cpu_context().device->prepare({problem}, 1);
        const GuardedBuffer workspace(*cpu_context().device, {0, launch->workspace_bytes()});
        std::array<T, 6> result{};
        launch->run({result.data(), x.data()}, workspace.device(), {});
        return result;
    };
    CHECK(transposed(std::array{INT32_MAX - 1, -1, 2, 16'777'217, 4, 5}, DType::kS32, 1) ==
          std::array{INT32_MAX - 1, 16'777'217, -1, 4, 2, 5});
    CHECK(transposed(std::array<uint8_t, 6>{200, 1, 2, 100, 4, 5}, DType::kU8, 1e37F) ==
          std::array<uint8_t, 6>{200, 100, 1, 4, 2, 5});
}

TEST_CASE("the steps' reference knows a variance, and refuses one that has cancelled", "[steps]") {
    ProgramWriter writer;
    writer.store(0, writer.reduce(core::Reduction::kVariance, writer.load(1)));
    const RowProblem problem{.dims = {1, 1, 1, 1, 1, 4},
                             .is_reduced = {false, false, false, false, false, true},
                             .operands = {{{}, {.strides = {0, 0, 0, 0, 0, 1}}}},
                             .operand_count = 2,
                             .program = writer.program};
    std::array x{1001.0F, 1002.0F, 1003.0F, 1004.0F};
    std::vector<Estimate> stored;
    evaluate_step({problem}, {nullptr, x.data()},
                  [&](const ExpectedElement& element) { stored.push_back(element.real); });
    REQUIRE(stored.size() == 1);
    CHECK(stored[0].value == 1.25);
    const auto is_admitted = [&](float found) { return admits(stored[0], {}, &found, 0); };
    CHECK(is_admitted(std::nextafter(1.25F, 2.0F)));
    CHECK(!is_admitted(1.2501F));
    CHECK(!is_admitted(NAN));
}

TEST_CASE("the steps' reference says where rounding hides the answer", "[steps]") {
    const Estimate about_one{.value = 1, .error = 1e-7};
    const Estimate about_zero = estimate(Function::kSubtract, std::array{about_one, Estimate{1}});
    CHECK(about_zero.is_conclusive());
    CHECK(!estimate(Function::kDivide, std::array{about_one, about_zero}).is_conclusive());
    CHECK(!estimate(Function::kSqrt, std::array{about_zero}).is_conclusive());
    const Estimate zero_or_one = estimate(Function::kFloor, std::array{about_one});
    CHECK(zero_or_one.value - zero_or_one.error == 0);
    CHECK(zero_or_one.value + zero_or_one.error == 1);
    CHECK(estimate(Function::kFloor, std::array{Estimate{1.5, 1e-7}}).error == 0);
    CHECK(estimate(Function::kExp, std::array{Estimate{100}}).value == INFINITY);
}

}  // namespace convops::test
