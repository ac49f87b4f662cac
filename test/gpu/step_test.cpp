// The GPUs' row programs, lookups and resampling against the reference.
#include "contexts.hpp"
#include "internal/steps.hpp"
#include "testing.hpp"

namespace convops::test {

TEST_CASE("the steps of graphs match the reference on each GPU", "[steps]") {
    uint64_t first_seed = 0;
    for (const Context& context : gpu_contexts()) {
        const bool is_emulated = context.device->info().emulated;
        first_seed += 1'000'000;
        check_steps(*context.device, first_seed, is_emulated ? 30 : 1000,
                    is_emulated ? 1000 : 200'000);
    }
}

}  // namespace convops::test
