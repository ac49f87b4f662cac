// The CPU's row programs, lookups and resampling against the reference, on each instruction set.
#include <cstdlib>
#include <set>

#include "core/catalog/build.hpp"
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

}  // namespace convops::test
