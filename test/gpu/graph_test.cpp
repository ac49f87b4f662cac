// Seeded random graphs on a GPU, against their nodes run one at a time on the CPU.
#include <algorithm>

#include "cases.hpp"
#include "graph/net.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

void check_quantized_graph(const Context& gpu, const Context& cpu, uint32_t seed) {
    const auto [net, outputs] = random_quantized_graph(seed, 3);
    INFO("quantized: " << net.json(outputs));
    CHECK(relative_error(net.run(gpu, outputs), net.run(cpu, outputs, {.unfused = true})) == 0);
}

void check_graphs(const std::string& backend, uint32_t first_seed) {
    const Names present = devices();
    if (std::ranges::count(present, backend + ":0") == 0) {
        skip_tests("there is no " + backend + " device");
    }
    const Context gpu = open_context(backend);
    const Context cpu = open_context();
    const uint32_t count = graph_count(gpu.info().emulated != 0 ? 12 : 200);
    for (uint32_t seed = first_seed; seed < first_seed + count; ++seed) {
        const auto [net, outputs] = random_graph(seed, 4);
        INFO("seed " << seed << ": " << net.json(outputs));
        const std::vector<Array> wanted = net.run(cpu, outputs, {.unfused = true});

        // The CPU's plan comes first, so the GPU's weights are unpacked from its.
        const Graph graph = net.graph(outputs);
        net.plan(cpu, graph);
        const GraphPlan plan = net.plan(gpu, graph, {.strides_seed = seed % 2 * seed});
        CHECK(relative_error(net.run(gpu, plan), wanted) < 2e-5);
        if (seed % 2 == 0) check_quantized_graph(gpu, cpu, seed);
        if (seed % 3 != 0) continue;
        const Setup judged{.compute_dtype = seed % 2 == 0 ? CONVOPS_BF16 : CONVOPS_F32,
                           .math = CONVOPS_MATH_FAST};
        CHECK(findings(net.verify(gpu, outputs, judged), CONVOPS_TENSOR_WRONG) == Names{});
        CHECK(relative_error(net.run(gpu, outputs, {.compute_dtype = CONVOPS_F16}), wanted) <
              0x1p-7);
    }
}

}  // namespace

TEST_CASE("random graphs on a CUDA device", "[cuda_graphs]") { check_graphs("cuda", 1); }

TEST_CASE("random graphs on a HIP device", "[hip_graphs]") { check_graphs("hip", 1001); }

}  // namespace convops::test
