// Large tensors, whose steps run depth-first by bands of rows.
#include "net.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

// Whether the step's problem is a part of its work, and not all of it.
bool runs_in_bands(const convops_step_info& step) {
    const Problem problem(step.problem);
    const convops_operand_info output = problem.operand(CONVOPS_OUTPUT);
    const convops_operand_info weights = problem.operand(CONVOPS_WEIGHTS);
    double flops = 2.0 / static_cast<double>(weights.dims[0]);
    for (int64_t i = 0; i < output.rank; ++i) {
        flops *= static_cast<double>(output.dims[i] * weights.dims[i]);
    }
    return flops < 0.99 * step.flops;
}

}  // namespace

TEST_CASE("an inverted residual block never holds its expanded tensor", "[graph_stacks]") {
    const int64_t stride = GENERATE(1, 2);
    Net net;
    const std::string x = net.conv(net.input(Sizes{2, 3, 500, 12}), 8, 1);
    std::string y = net.node("relu", {net.conv(x, 256, 1)});
    y = net.node("relu", {net.conv(y, 256, 3, 256, R"("stride":)" + std::to_string(stride))});
    y = net.conv(y, 8, 1);
    if (stride == 1) y = net.node("add", {x, y});
    const Names output = {net.node("transpose", {y})};

    const Context context = open_context();
    const GraphPlan plan = net.plan(context, net.graph(output));
    CHECK(runs_in_bands(plan.step(2)));
    CHECK(plan.info().workspace_bytes < 2 * 256 * 500 * 12 * 4 / 2);
    std::vector<double> seconds(plan.info().step_count);
    const std::vector<Array> got =
        net.run(context, plan,
                {.struct_size = sizeof(convops_run_options), .step_seconds = seconds.data()});
    CHECK(relative_error(got, net.run(context, output, {.unfused = true})) < 1e-5);
    for (const double time : seconds) CHECK(time > 0);
}

TEST_CASE("large random graphs agree with their nodes run one at a time", "[graph_stacks]") {
    const Context context = open_context();
    const std::vector<Sizes> inputs = {{1, 20, 301, 64}, {3, 16, 130, 66}};
    for (uint32_t seed = 1; seed <= graph_count(12); ++seed) {
        auto [net, outputs] = random_graph(seed, 4, inputs[seed % 2]);
        outputs.resize(1);
        INFO("seed " << seed << ": " << net.json(outputs));
        const Setup setup{.threads = seed % 3 == 0 ? 2 : 1,
                          .strides_seed = seed % 5 == 0 ? seed : 0};
        CHECK(relative_error(net.run(context, outputs, setup),
                             net.run(context, outputs, {.unfused = true})) < 2e-5);
    }
}

}  // namespace convops::test
