// One training step's three convolutions, for a grouped 3-D layer, in f16 and f32.
// Usage: grouped_3d [DEVICE]
#include "../array.hpp"

// Each group has 8 inputs and 4 outputs. The windows are 2x2x2 and do not overlap: 3x3x3 of them.
static convops::Problem layer(int32_t direction, int32_t dtype) {
    return convops::Problem(convops_problem_desc{.struct_size = sizeof(convops_problem_desc),
                                                 .direction = direction,
                                                 .dtype = dtype,
                                                 .layout = CONVOPS_CHANNELS_LAST,
                                                 .spatial_rank = 3,
                                                 .batch = 2,
                                                 .in_channels = 16,
                                                 .out_channels = 8,
                                                 .groups = 2,
                                                 .input_size = {6, 6, 6},
                                                 .kernel = {2, 2, 2},
                                                 .stride = {2, 2, 2}});
}

static bool train(const convops::Context& context, int32_t dtype) {
    const convops::Problem forward = layer(CONVOPS_FWD, dtype);
    // The input is 1 in the first group and 2 in the second; output channel k has weights k.
    const Array x(context, forward.operand(CONVOPS_INPUT), [](auto at) { return 1 + at[1] / 8; });
    const Array w(context, forward.operand(CONVOPS_WEIGHTS), [](auto at) { return at[0]; });
    const Array dy(context, forward.operand(CONVOPS_GRAD_OUTPUT), [](auto) { return 1; });
    const Array y(context, forward.operand(CONVOPS_OUTPUT));
    const Array dx(context, forward.operand(CONVOPS_GRAD_INPUT));
    const Array dw(context, forward.operand(CONVOPS_GRAD_WEIGHTS));

    run_once(context, forward,
             {{CONVOPS_INPUT, x.data()}, {CONVOPS_WEIGHTS, w.data()}, {CONVOPS_OUTPUT, y.data()}});
    run_once(context, layer(CONVOPS_BWD_DATA, dtype),
             {{CONVOPS_GRAD_OUTPUT, dy.data()},
              {CONVOPS_WEIGHTS, w.data()},
              {CONVOPS_GRAD_INPUT, dx.data()}});
    run_once(context, layer(CONVOPS_BWD_WEIGHT, dtype),
             {{CONVOPS_INPUT, x.data()},
              {CONVOPS_GRAD_OUTPUT, dy.data()},
              {CONVOPS_GRAD_WEIGHTS, dw.data()}});

    return y.holds("output", [](auto at) { return 64 * (1 + at[1] / 4) * at[1]; }) &&
           dx.holds("grad_input", [](auto at) { return at[1] < 8 ? 1 + 2 + 3 : 4 + 5 + 6 + 7; }) &&
           dw.holds("grad_weights", [](auto at) { return 2 * 27 * (1 + at[0] / 4); });
}

int main(int argc, char** argv) try {
    const convops::Context context(argc > 1 ? argv[1] : "cpu");
    return train(context, CONVOPS_F16) && train(context, CONVOPS_F32) ? 0 : 1;
} catch (const convops::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
