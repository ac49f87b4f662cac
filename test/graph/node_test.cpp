// Each kind of node, against values worked out apart from the library.
#include <cmath>

#include "net.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

const Array kSix = {{2, 3}, {1, 2, 3, 4, 5, 6}};

// The first input is the graph's, and the others are constants.
Array apply(const std::string& op, const std::vector<Array>& inputs, const std::string& keys = "") {
    static const Context context = open_context();
    Net net;
    Names names;
    for (const Array& array : inputs) {
        names.push_back(names.empty() ? net.input(array) : net.constant(array));
    }
    const Names output = {net.node(op, names, keys)};
    const Array fused = net.run(context, output)[0];
    const Array alone = net.run(context, output, {.unfused = true, .strides_seed = 5})[0];
    CHECK(relative_error({alone}, {fused}) < 1e-6);
    return fused;
}

bool is_close(const Array& got, const Array& wanted) {
    UNSCOPED_INFO(got);
    return relative_error({got}, {wanted}) < 1e-6;
}

}  // namespace

TEST_CASE("shape nodes move the right elements", "[graph]") {
    CHECK(apply("transpose", {kSix}) == Array{{3, 2}, {1, 4, 2, 5, 3, 6}});
    CHECK(apply("reshape", {kSix}, R"("shape":[0,1,-1])") == Array{{2, 1, 3}, kSix.values});
    CHECK(apply("reshape", {{{2, 0}, {}}}, R"("shape":[0,5,3],"allow_zero":true)") ==
          Array{{0, 5, 3}, {}});
    CHECK(apply("flatten", {kSix}, R"("axis":2)") == Array{{6, 1}, kSix.values});
    CHECK(apply("unsqueeze", {kSix}, R"("axes":[-1,0])") == Array{{1, 2, 3, 1}, kSix.values});
    CHECK(apply("squeeze", {{{1, 2, 1}, {7, 8}}}, R"("axes":[0,2])") == Array{{2}, {7, 8}});
    CHECK(apply("concat", {kSix, {{2, 1}, {8, 9}}}) == Array{{2, 4}, {1, 2, 3, 8, 4, 5, 6, 9}});
    CHECK(apply("slice", {kSix},
                R"("starts":[1,-1],"ends":[9223372036854775807,-9],"steps":[1,-2])") ==
          Array{{1, 2}, {6, 4}});
    CHECK(apply("slice", {kSix}, R"("starts":[2],"ends":[1])") == Array{{0, 3}, {}});
    CHECK(apply("pad", {kSix}, R"("pad":[1,-1],"pad_end":[0,1],"value":9)") ==
          Array{{3, 3}, {9, 9, 9, 2, 3, 9, 5, 6, 9}});

    Net net;
    const Names parts = net.nodes("split", {net.input(kSix)}, "", 2);
    CHECK(net.run(open_context(), parts) ==
          std::vector<Array>{{{2, 2}, {1, 2, 4, 5}}, {{2, 1}, {3, 6}}});
}

TEST_CASE("arithmetic broadcasts", "[graph]") {
    CHECK(apply("subtract", {{{2, 1}, {10, 20}}, {{3}, {1, 2, 3}}}) ==
          Array{{2, 3}, {9, 8, 7, 19, 18, 17}});
    CHECK(apply("divide", {{{}, {60}}, kSix}) == Array{{2, 3}, {60, 30, 20, 15, 12, 10}});
    CHECK(apply("clamp", {kSix}, R"("max":2)") == Array{{2, 3}, {1, 2, 2, 2, 2, 2}});
}

TEST_CASE("functions are accurate near zero too", "[graph]") {
    const std::map<std::string, double (*)(double)> functions = {
        {"tanh", [](double x) { return std::tanh(x); }},
        {"erf", [](double x) { return std::erf(x); }},
        {"sqrt", [](double x) { return std::sqrt(x); }}};
    for (const auto& [op, exact] : functions) {
        Array x{{300}, {}};
        for (int i = 0; i < 300; ++i) {
            x.values.push_back(std::pow(1.07F, i - 220) * (op != "sqrt" && i % 2 == 0 ? -1 : 1));
        }
        const Array y = apply(op, {x});
        double worst = 0;
        for (int i = 0; i < 300; ++i) {
            worst = std::max(worst, std::abs(y.values[i] / exact(x.values[i]) - 1));
        }
        INFO(op);
        CHECK(worst < 1e-6);
    }
    CHECK(
        is_close(apply("hardsigmoid", {{{3}, {-9, 1, 9}}}, R"("slope":0.2)"), {{3}, {0, 0.7, 1}}));
}

TEST_CASE("norms", "[graph]") {
    const Array scale = {{3}, {1, 2, 4}};
    const Array bias = {{3}, {0, 0, 10}};
    CHECK(is_close(apply("batch_norm", {kSix, scale, bias, {{3}, {1, 1, 1}}, {{3}, {3, 15, 0}}},
                         R"("epsilon":1)"),
                   {{2, 3}, {0, 0.5, 18, 1.5, 2, 30}}));
    // The first row has variance 6; a mean of 10,000 must not cost it accuracy.
    CHECK(is_close(apply("layer_norm", {{{2, 3}, {9997, 10000, 10003, 5, 5, 5}}, scale, bias},
                         R"("epsilon":3)"),
                   {{2, 3}, {-1, 0, 14, 0, 0, 10}}));
    CHECK(is_close(apply("layer_norm", {kSix}, R"("axis":0,"epsilon":0)"),
                   {{2, 3}, {-1, -1, -1, 1, 1, 1}}));
}

TEST_CASE("matrix products and means", "[graph]") {
    CHECK(apply("linear", {kSix, {{1, 3}, {1, 10, 100}}, {{1}, {1000}}}) ==
          Array{{2, 1}, {1321, 1654}});
    CHECK(apply("matmul", {{{2}, {1, 10}}, kSix}) == Array{{3}, {41, 52, 63}});
    CHECK(apply("mean", {kSix}, R"("axes":[0])") == Array{{3}, {2.5, 3.5, 4.5}});
    CHECK(apply("mean", {{{1, 2, 3}, kSix.values}}, R"("axes":[-1],"keep_dims":true)") ==
          Array{{1, 2, 1}, {2, 5}});
    CHECK(apply("mean", {kSix}, R"("axes":[0,1])") == Array{{}, {3.5}});
}

TEST_CASE("a short input gives one partial window, or none", "[graph]") {
    const Array four = {{1, 1, 4}, {1, 2, 3, 6}};
    const std::string keys = R"("short_input":true,"stride":2,"kernel":)";
    CHECK(apply("max_pool", {four}, keys + "5") == Array{{1, 1, 1}, {6}});
    CHECK(apply("max_pool", {four}, keys + "7") == Array{{1, 1, 0}, {}});
    CHECK(is_close(apply("avg_pool", {four}, keys + "5"), {{1, 1, 1}, {2.4F}}));
    CHECK(apply("avg_pool", {four}, keys + R"(5,"count_include_pad":false)") ==
          Array{{1, 1, 1}, {3}});
    CHECK_THROWS_AS(apply("max_pool", {four}, keys + "8"), Error);
}

TEST_CASE("nodes take empty tensors", "[graph]") {
    const Array empty = {{1, 1, 0}, {}};
    const Array taps = {{1, 1, 3}, {1, 2, 3}};
    const Array bias = {{1}, {7}};
    CHECK(apply("conv", {empty, taps, bias}, R"("pad":2)") == Array{{1, 1, 2}, {7, 7}});
    CHECK(apply("conv_transpose", {empty, taps, bias}) == Array{{1, 1, 2}, {7, 7}});
    CHECK(apply("causal_conv", {empty, taps}) == empty);
    CHECK(apply("mean", {{{0, 2}, {}}}, R"("axes":[0],"if_empty":0)") == Array{{2}, {0, 0}});
    Net net;
    const std::string mean = net.node("mean", {net.input(empty)}, R"("axes":[2])");
    CHECK(std::isnan(net.run(open_context(), {mean})[0].values.at(0)));
    CHECK(apply("upsample", {{{1, 1, 1}, {5}}}, R"("scale":0.5)") == empty);
    CHECK(apply("upsample", {empty}, R"("scale":2)") == empty);
    CHECK(apply("pad", {{{0, 1}, {}}}, R"("pad":[0,3],"mode":"reflect")") == Array{{0, 7}, {}});
    CHECK(apply("concat", {{{0, 9}, {}}, kSix}, R"("axis":0)") == kSix);
}

TEST_CASE("padding may wrap many times, and cropping may pass the end", "[graph]") {
    const Array pair = {{1, 1, 2}, {1, 2}};
    const std::string wrap = R"("pad":[0,0,7],"pad_end":[0,0,3],"mode":"circular")";
    CHECK(apply("pad", {pair}, wrap) == Array{{1, 1, 12}, {2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1}});
    CHECK(
        apply("conv", {pair, {{1, 1, 1}, {10}}}, R"("pad":3,"pad_end":0,"pad_with":"circular")") ==
        Array{{1, 1, 5}, {20, 10, 20, 10, 20}});
    CHECK(apply("pad", {pair}, R"("pad":[0,0,-3],"pad_end":[0,0,3],"value":9)") ==
          Array{{1, 1, 2}, {9, 9}});
}

TEST_CASE("weights may be an input", "[graph]") {
    Net net;
    const Names inputs = {net.input({{1, 1, 3}, {1, 2, 3}}), net.input({{1, 1, 2}, {1, 10}}),
                          net.input(Array{{1}, {100}})};
    CHECK(net.run(open_context(), {net.node("conv", inputs)})[0] == Array{{1, 1, 2}, {121, 132}});
}

TEST_CASE("upsampling follows ONNX's Resize", "[graph]") {
    const Array line = {{1, 1, 2}, {0, 12}};
    const auto values = [&](const std::string& keys) {
        return apply("upsample", {line}, keys).values;
    };
    using Values = std::vector<float>;
    CHECK(values(R"("scale":2,"mode":"linear")") == Values{0, 3, 9, 12});
    CHECK(values(R"("output_size":5,"mode":"linear","coordinates":"align_corners")") ==
          Values{0, 3, 6, 9, 12});
    CHECK(values(R"("scale":2,"mode":"linear","coordinates":"asymmetric")") ==
          Values{0, 6, 12, 12});
    CHECK(values(R"("output_size":1,"mode":"linear")") == Values{6});
    CHECK(values(R"("output_size":1,"mode":"linear","coordinates":"pytorch_half_pixel")") ==
          Values{0});
    CHECK(values(R"("output_size":3)") == Values{0, 0, 12});
    CHECK(values(R"("output_size":3,"rounding":"round_prefer_ceil")") == Values{0, 12, 12});
    CHECK(values(R"("scale":2.6,"coordinates":"asymmetric","rounding":"floor")") ==
          Values{0, 0, 0, 12, 12});
    CHECK(values(R"("scale":2,"coordinates":"asymmetric","rounding":"ceil")") ==
          Values{0, 12, 12, 12});
    CHECK(
        apply("upsample", {{{1, 1, 2, 2}, {0, 4, 8, 12}}}, R"("output_size":3,"mode":"linear")") ==
        Array{{1, 1, 3, 3}, {0, 2, 4, 4, 6, 8, 8, 10, 12}});
}

TEST_CASE("upsampling is right across its strips", "[graph]") {
    constexpr int64_t kChannels = 270;
    constexpr int64_t kWidth = 41;
    Array ramp{{1, kChannels, 1, kWidth}, {}};
    for (int64_t i = 0; i < kChannels * kWidth; ++i) ramp.values.push_back(static_cast<float>(i));
    for (const int64_t width : {81, 6}) {
        Array wanted{{1, kChannels, 1, width}, {}};
        for (int64_t i = 0; i < kChannels * width; ++i) {
            const int64_t start = i / width * kWidth;
            wanted.values.push_back(start +
                                    static_cast<float>(i % width * (kWidth - 1)) / (width - 1));
        }
        const std::string keys = R"("mode":"linear","coordinates":"align_corners","output_size":)";
        CHECK(apply("upsample", {ramp}, keys + list({1, width})) == wanted);
    }
}

}  // namespace convops::test
