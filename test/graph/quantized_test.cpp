// Quantized graphs: their values, and which of their tensors stay 8-bit.
#include <cmath>

#include "net.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

std::string requantized(Net& net, const std::string& x, const std::string& scale = "0.0625",
                        const std::string& zero_point = "120") {
    const std::string codes = net.node("quantize", {x, scale, zero_point});
    return net.node("dequantize", {codes, scale, zero_point});
}

std::string conv(Net& net, const std::string& x, int64_t channels) {
    const std::string weights = net.constant({channels, net.shape(x)[1], 1, 1});
    return net.node("conv", {x, requantized(net, weights, "0.0078125", "128")});
}

// For each step, a layer's dtype or else its kernel's name.
std::string quantized_steps_of(const Net& net, const std::string& output) {
    const Context context = open_context();
    const GraphPlan plan = net.plan(context, net.graph({output}));
    CHECK(net.run(context, plan) == net.run(context, {output}, {.unfused = true}));
    std::string words;
    for (int64_t i = 0; i < plan.info().step_count; ++i) {
        const std::string problem = plan.step(i).problem;
        const bool is_quantized = problem.find(R"("dtype":"u8")") != std::string::npos;
        words += i == 0 ? "" : " ";
        words += problem.empty() ? plan.step(i).instance + 4 : is_quantized ? "u8" : "f32";
    }
    return words;
}

}  // namespace

TEST_CASE("quantizing rounds ties to even, and saturates", "[graph_quantized]") {
    Net net;
    const std::string x =
        net.input({{9}, {0.25, 0.75, 1.25, -0.25, -0.75, 500, -500, INFINITY, 0.3F}});
    const std::string u8 = requantized(net, x, "0.5", "3");
    const std::string s8 =
        net.node("dequantize", {net.node("quantize", {x, "0.5", "-3"}, R"("dtype":"s8")"), "1"});
    for (const bool unfused : {false, true}) {
        const std::vector<Array> got = net.run(open_context(), {u8, s8}, {.unfused = unfused});
        CHECK(got[0] == Array{{9}, {0, 1, 1, 0, -1, 126, -1.5, 126, 0.5}});
        CHECK(got[1] == Array{{9}, {-3, -1, -1, -3, -5, 127, -128, 127, -2}});
    }
}

TEST_CASE("tensors stay 8-bit from layer to layer", "[graph_quantized]") {
    Net net;
    const std::string x = requantized(net, net.input(Sizes{1, 8, 6, 6}));
    const auto layer = [&](const std::string& from, const std::string& scale = "0.0625") {
        return requantized(net, conv(net, from, 8), scale);
    };
    const auto ending = [&](const std::string& y) { return conv(net, requantized(net, y), 4); };
    CHECK(quantized_steps_of(net, ending(net.node("relu", {conv(net, x, 8)}))) == "copy u8 u8");
    CHECK(quantized_steps_of(net, ending(net.node("add", {conv(net, x, 8), x}))) == "copy u8 u8");
    CHECK(quantized_steps_of(net, ending(net.node("add", {layer(x), x}))) ==
          "copy u8 elementwise u8");
    CHECK(quantized_steps_of(net, ending(net.node("concat", {layer(x), layer(x)}))) ==
          "copy u8 u8 u8");
    CHECK(quantized_steps_of(net, ending(net.node("concat", {layer(x), layer(x, "0.125")}))) ==
          "copy u8 u8 lookup u8");
    CHECK(quantized_steps_of(net, ending(net.node("max_pool", {x}, R"("kernel":2)"))) ==
          "copy u8 u8");
    CHECK(quantized_steps_of(net, ending(net.node("avg_pool", {x}, R"("kernel":2)"))) ==
          "copy u8 u8");
    CHECK(quantized_steps_of(net, ending(net.node("pad", {x}, R"("pad":[0,0,1,2])"))) == "copy u8");
    CHECK(quantized_steps_of(net, ending(net.node("multiply", {conv(net, x, 8), "0.5"}))) ==
          "copy u8 u8");

    const std::string y = layer(x);
    const std::string gate = requantized(net, net.node("hardsigmoid", {y}, R"("slope":0.25)"));
    CHECK(quantized_steps_of(net, ending(net.node("multiply", {y, gate}))) == "copy u8 lookup u8");

    const std::string plain_weights = net.constant({4, 8, 1, 1});
    CHECK(quantized_steps_of(net, net.node("conv", {x, plain_weights})) == "copy copy f32");
}

TEST_CASE("a table gives the nearest code of its function, for every code", "[graph_quantized]") {
    constexpr double kScale = 0.03;
    Array ramp{{300}, {}};
    for (int i = 0; i < 300; ++i) ramp.values.push_back(static_cast<float>((i % 256 - 120) * 0.05));
    Net net;
    const std::string x = requantized(net, net.input(ramp), "0.05");
    const std::string y = requantized(net, net.node("silu", {x}), "0.03", "20");
    const Array got = net.run(open_context(), {y})[0];
    for (size_t i = 0; i < ramp.values.size(); ++i) {
        const double wanted = ramp.values[i] / (1 + std::exp(-ramp.values[i]));
        CHECK(std::abs(got.values[i] - wanted) <= 0.5001 * kScale);
    }
}

TEST_CASE("a scale may be an input", "[graph_quantized]") {
    Net net;
    const std::string x = net.input({{2, 2}, {0.9F, 0.9F, -7, 300}});
    const std::string y = requantized(net, x, net.input({{2}, {0.25, 2}}), "[4,0]");
    CHECK(net.run(open_context(), {y})[0] == Array{{2, 2}, {1, 0, -1, 300}});
}

TEST_CASE("random quantized graphs equal their nodes run one at a time", "[graph_quantized]") {
    const Context context = open_context();
    for (uint32_t seed = 1; seed <= graph_count(80); ++seed) {
        const auto [net, outputs] = random_quantized_graph(seed, 4);
        INFO("seed " << seed << ": " << net.json(outputs));
        const std::vector<Array> wanted =
            net.run(context, outputs, {.unfused = true, .threads = 1});
        CHECK(relative_error(net.run(context, outputs), wanted) == 0);
        CHECK(relative_error(net.run(context, outputs, {.threads = 3, .strides_seed = seed}),
                             wanted) == 0);
    }
}

TEST_CASE("large quantized tensors are shared between threads, and run by bands",
          "[graph_quantized]") {
    Net net;
    const std::string x = requantized(net, net.input(Sizes{2, 4, 150, 130}));
    const std::string wide = requantized(net, conv(net, x, 72));
    const std::string bent =
        requantized(net, net.node("leaky_relu", {wide}, R"("slope":0.25)"), "0.03125");
    const std::string sum = requantized(net, net.node("add", {bent, wide}), "0.125");
    const std::string pool = net.node("adaptive_max_pool", {sum}, R"("output_size":1)");
    const std::string scaled = requantized(net, net.node("multiply", {sum, pool}), "0.25");
    const Names outputs = {conv(net, scaled, 3)};
    const Context context = open_context();
    CHECK(relative_error(net.run(context, outputs, {.threads = 3}),
                         net.run(context, outputs, {.unfused = true})) == 0);
}

}  // namespace convops::test
