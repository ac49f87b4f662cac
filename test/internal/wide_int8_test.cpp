// The int8 tiles of AVX-512, AVX-512 VNNI and AVX-VNNI at their true widths, built from portable
// vectors so that any machine runs them.
#include "cpu/families/catalog.hpp"
#include "cpu/families/int8/catalog.hpp"
#include "cramped_cpu.hpp"
#include "testing.hpp"
#include "walk.hpp"

CONVOPS_DECLARE_INT8(wide)
CONVOPS_DECLARE_INT8(widedot)
CONVOPS_DECLARE_INT8(middledot)

namespace convops::test {
namespace {

// The generic instances are there to compare bytes with.
const Context& portable_context() {
    static const Catalog catalog = [] {
        Catalog made;
        cpu::add_generic_instances(made);
        cpu::add_int8_instances(made, cpu::wide::kInt8Kernels);
        cpu::add_int8_instances(made, cpu::widedot::kInt8Kernels);
        cpu::add_int8_instances(made, cpu::middledot::kInt8Kernels);
        return made;
    }();
    static const Context context = make_context(catalog, std::make_shared<CrampedCpu>("wide"));
    return context;
}

}  // namespace

TEST_CASE("every portable int8 tile is reached, and right", "[wide_int8]") {
    Walk walk(portable_context());
    walk.check_quantized_file("test/cases/quantized.jsonl");
    CHECK(walk.unreached(true) == std::vector<std::string>{});
}

TEST_CASE("random problems pass on every portable int8 tile", "[wide_int8]") {
    Walk(portable_context()).check_random_quantized(1'000'000, 200);
}

}  // namespace convops::test
