// The tiles of AVX-512 and VNNI at their true widths, built from portable vectors so that any
// machine runs them.
#include "cpu/families/catalog.hpp"
#include "cpu/steps/launches.hpp"
#include "cramped_cpu.hpp"
#include "steps.hpp"
#include "testing.hpp"
#include "walk.hpp"

CONVOPS_DECLARE_ISA(baseline)
CONVOPS_DECLARE_ISA(wide)
CONVOPS_DECLARE_F64_EXTENSION(wide_f64)
CONVOPS_DECLARE_BF16_EXTENSION(widebf16)
CONVOPS_DECLARE_DOT_EXTENSION(widedot, wide)
CONVOPS_DECLARE_DOT_EXTENSION(middledot, baseline)

namespace convops::test {
namespace {

class WideCpu final : public CrampedCpu {
public:
    WideCpu() : CrampedCpu("wide") {}

    std::unique_ptr<StepLaunch> prepare(const StepProblem& problem,
                                        int64_t threads) const override {
        const cpu::StepTarget target{cpu::wide::kTables.isa, info().hardware.cpu, threads};
        return std::visit([&](const auto& kind) { return cpu::prepare_step(kind, target); },
                          problem.kind);
    }
};

const Context& wide_context() {
    static const Catalog catalog = [] {
        Catalog made;
        cpu::add_generic_instances(made);
        cpu::add_tuned_instances(made, cpu::wide::kTables);
        cpu::add_tuned_instances(made, cpu::wide_f64::kTables);
        cpu::add_tuned_instances(made, cpu::widebf16::kTables);
        cpu::add_tuned_instances(made, cpu::widedot::kTables);
        cpu::add_tuned_instances(made, cpu::middledot::kTables);
        return made;
    }();
    static const Context context = make_context(catalog, std::make_shared<CrampedCpu>("wide"));
    return context;
}

}  // namespace

TEST_CASE("every 16-lane tile is reached, and right on its smallest problem", "[wide]") {
    Walk walk(wide_context());
    walk.check_file("test/cases/families.jsonl", Instances::kUnreached);
    CHECK(walk.unreached() == std::vector<std::string>{});
}

TEST_CASE("random problems pass on every 16-lane tile", "[wide]") {
    Walk(wide_context()).check_random(1'000'000, 2000);
    Walk(wide_context()).check_random(1'000'000, 200, random_operator_case);
}

TEST_CASE("every 8-lane tile of f64 is reached, and right", "[wide]") {
    Walk walk(wide_context());
    walk.check_file("test/cases/families.jsonl", Instances::kUnreached, kF64Alone);
    CHECK(walk.unreached(kF64Alone) == std::vector<std::string>{});
    walk.check_random(1'000'000, 200, random_f64_case);
}

TEST_CASE("random problems in fp8 pass on 16 lanes", "[wide]") {
    Walk(wide_context()).check_random(1'000'000, 100, random_fp8_case);
}

TEST_CASE("the steps of graphs match the reference on 16 lanes", "[wide]") {
    check_steps(WideCpu(), 16'000'000, scaled(500), 20'000);
}

TEST_CASE("every portable int8 tile is reached, and right", "[wide_int8]") {
    Walk walk(wide_context());
    walk.check_quantized_file("test/cases/quantized.jsonl");
    CHECK(walk.unreached(kInt8Dtypes) == std::vector<std::string>{});
}

TEST_CASE("random problems pass on every portable int8 tile", "[wide_int8]") {
    Walk(wide_context()).check_random_quantized(1'000'000, 200);
}

TEST_CASE("the families' problems pass on every 16-lane tile", "[wide_full]") {
    Walk(wide_context()).check_file("test/cases/families.jsonl");
}

TEST_CASE("the edge cases pass on every 16-lane tile", "[wide_full]") {
    Walk(wide_context()).check_file("test/cases/edge_cases.jsonl");
}

}  // namespace convops::test
