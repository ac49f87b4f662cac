// Seeded random graphs, against their nodes run one at a time.
#include "net.hpp"
#include "testing.hpp"

namespace convops::test {

TEST_CASE("random graphs agree with their nodes run one at a time", "[graph_random]") {
    const Context context = open_context();
    for (uint32_t seed = 1; seed <= graph_count(60); ++seed) {
        const auto [net, outputs] = random_graph(seed, 6);
        INFO("seed " << seed << ": " << net.json(outputs));
        const std::vector<Array> wanted =
            net.run(context, outputs, {.unfused = true, .threads = 1});
        CHECK(relative_error(net.run(context, outputs), wanted) < 2e-5);
        CHECK(relative_error(net.run(context, outputs, {.threads = 3, .strides_seed = seed}),
                             wanted) < 2e-5);
        if (seed % 4 != 0) continue;
        const int32_t dtype = seed % 8 == 0 ? CONVOPS_BF16 : CONVOPS_F16;
        const double error =
            relative_error(net.run(context, outputs, {.compute_dtype = dtype}), wanted);
        CHECK(error < (dtype == CONVOPS_BF16 ? 0x1p-4 : 0x1p-7));  // 16 roundings
    }
}

}  // namespace convops::test
