// 2x2 average pooling in f16, in both layouts. Usage: avg_pool [DEVICE]
#include "../array.hpp"

static bool pool(const convops::Context& context, int32_t layout) {
    const convops::Problem problem(convops_problem_desc{.struct_size = sizeof(convops_problem_desc),
                                                        .op = CONVOPS_OP_AVG_POOL,
                                                        .dtype = CONVOPS_F16,
                                                        .layout = layout,
                                                        .spatial_rank = 2,
                                                        .batch = 2,
                                                        .in_channels = 8,
                                                        .input_size = {10, 12},
                                                        .kernel = {2, 2}});
    // Indices are (n, c, h, w) whatever the layout: only the strides differ.
    const Array input(context, problem.operand(CONVOPS_INPUT),
                      [](auto at) { return 16 * at[1] + at[3]; });
    const Array output(context, problem.operand(CONVOPS_OUTPUT));
    run_once(context, problem, {{CONVOPS_INPUT, input.data()}, {CONVOPS_OUTPUT, output.data()}});
    return output.holds("averages", [](auto at) { return 16 * at[1] + 2 * at[3] + 0.5F; });
}

int main(int argc, char** argv) try {
    const convops::Context context(argc > 1 ? argv[1] : "cpu");
    return pool(context, CONVOPS_CHANNELS_FIRST) && pool(context, CONVOPS_CHANNELS_LAST) ? 0 : 1;
} catch (const convops::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
