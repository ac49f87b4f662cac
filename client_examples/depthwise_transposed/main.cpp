// A depthwise convolution that halves an image, and a transposed one that restores its size, in
// bf16 with a fused bias and activation. Usage: depthwise_transposed [DEVICE]
#include "../array.hpp"

int main(int argc, char** argv) try {
    const convops::Context context(argc > 1 ? argv[1] : "cpu");
    const convops::Problem down(R"({"op": "conv", "input": [1, 16, 8, 8], "out_channels": 16,
        "groups": 16, "kernel": 2, "stride": 2, "dtype": "bf16", "layout": "channels_last"})");
    const convops::Problem up(R"({"op": "conv_transpose", "input": [1, 16, 4, 4], "out_channels": 8,
        "kernel": 2, "stride": 2, "bias": true, "activation": "relu", "dtype": "bf16",
        "layout": "channels_last"})");

    // Each pixel holds its row number, so the box filter gives 2 * (2h + 2h + 1) in row h.
    const Array image(context, down.operand(CONVOPS_INPUT), [](auto at) { return at[2]; });
    const Array box(context, down.operand(CONVOPS_WEIGHTS), [](auto) { return 1; });
    const Array small(context, down.operand(CONVOPS_OUTPUT));
    run_once(context, down,
             {{CONVOPS_INPUT, image.data()},
              {CONVOPS_WEIGHTS, box.data()},
              {CONVOPS_OUTPUT, small.data()}});

    // These weights average the 16 channels, and the bias takes 12 away.
    const Array mean(context, up.operand(CONVOPS_WEIGHTS), [](auto) { return 1.0F / 16; });
    const Array bias(context, up.operand(CONVOPS_BIAS), [](auto) { return -12; });
    const Array large(context, up.operand(CONVOPS_OUTPUT));
    run_once(context, up,
             {{CONVOPS_INPUT, small.data()},
              {CONVOPS_WEIGHTS, mean.data()},
              {CONVOPS_BIAS, bias.data()},
              {CONVOPS_OUTPUT, large.data()}});

    const bool right = small.holds("depthwise", [](auto at) {
        return 8 * at[2] + 2;
    }) && large.holds("transposed", [](auto at) { return std::fmax(8 * (at[2] / 2) + 2 - 12, 0); });
    return right ? 0 : 1;
} catch (const convops::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
