// convops_graph_verify. A fault is planted by running a graph that differs from the one described.
#include <cmath>

#include "net.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

struct Built {
    Net net;
    Names outputs;
};

std::vector<Verdict> verify_as(const Built& running, const Built& described, const Setup& setup) {
    return described.net.verify(open_context(), running.net.graph(running.outputs, setup),
                                described.outputs, setup);
}

// The nodes of the one tensor that does not agree, which must be wrong.
Names nodes_at_fault(const std::vector<Verdict>& verdicts) {
    REQUIRE(findings(verdicts).size() == 1);
    const auto wrong = std::ranges::find(verdicts, CONVOPS_TENSOR_WRONG, &Verdict::outcome);
    REQUIRE(wrong != verdicts.end());
    CHECK(wrong->difference > wrong->allowed);
    return wrong->nodes;
}

// Twenty residual blocks. The tenth has that gain, and that slope in its activation.
Built deep_network(const std::string& gain = "1", const std::string& slope = "0.1") {
    Net net;
    std::string x = net.input(Sizes{1, 48, 7, 7});
    for (int i = 0; i < 20; ++i) {
        std::string y = net.batch_norm(net.conv(x, 48, 3));
        y = net.node("add", {net.node("multiply", {y, i == 10 ? gain : "1"}), x});
        x = net.node("leaky_relu", {y}, R"("slope":)" + (i == 10 ? slope : "0.1"));
    }
    return {net, {x}};
}

const Names kTenthBlock = {"conv50", "batch_norm51", "multiply52", "add53", "leaky_relu54"};

// One of the 2,304 weights is off by `error`.
Built with_wrong_weight(int64_t index, float error) {
    Array weights{{32, 8, 3, 3}, std::vector<float>(2304)};
    for (size_t i = 0; i < weights.values.size(); ++i) {
        weights.values[i] = std::sin(static_cast<float>(i));
    }
    weights.values[index] += error;
    Net net;
    const std::string y =
        net.node("conv", {net.input(Sizes{1, 8, 40, 40}), net.constant(weights)}, R"("pad":1)");
    const Names outputs = {net.conv(net.node("silu", {y}), 4, 1)};
    return {net, outputs};
}

// One row of the expanded tensor, which only bands hold, is off by `error`.
Built with_wrong_row(int64_t row, float error) {
    Array shifts{{300, 1}, std::vector<float>(300)};
    shifts.values[row] = error;
    Net net;
    std::string y = net.conv(net.input(Sizes{2, 8, 300, 12}), 256, 1);
    y = net.conv(net.node("add", {y, net.constant(shifts)}), 256, 3, 256);
    const Names outputs = {net.conv(y, 8, 1)};
    return {net, outputs};
}

// Of graphs with no fault. An oracle that could judge nothing would raise no false alarm either.
class Tally {
public:
    void add(const std::vector<Verdict>& verdicts) {
        CHECK(findings(verdicts, CONVOPS_TENSOR_WRONG) == Names{});
        count_ += verdicts.size();
        for (const std::string& finding : findings(verdicts)) inconclusive_.push_back(finding);
    }

    void check_few_are_inconclusive() const {
        CAPTURE(inconclusive_);
        CHECK(inconclusive_.size() <= 1 + count_ / 50);
    }

private:
    size_t count_ = 0;
    Names inconclusive_;
};

}  // namespace

TEST_CASE("a fault in one node of a deep network is found, and named", "[graph_verify]") {
    const Built right = deep_network();
    const Setup bf16{.compute_dtype = CONVOPS_BF16};
    const Setup fast{.math = CONVOPS_MATH_FAST};
    const Setup fixed16{.math = CONVOPS_MATH_FIXED16};
    const std::vector<Verdict> verdicts = verify_as(right, right, {});
    CHECK(verdicts.size() == 20);
    CHECK(findings(verdicts) == Names{});
    CHECK(verdicts.back().allowed < 1e-4);
    CHECK(findings(verify_as(right, right, bf16)) == Names{});

    CHECK(nodes_at_fault(verify_as(deep_network("1.01"), right, {})) == kTenthBlock);
    CHECK(nodes_at_fault(verify_as(deep_network("1.01"), right, fast)) == kTenthBlock);
    CHECK(findings(verify_as(right, right, fixed16)) == Names{});
    CHECK(nodes_at_fault(verify_as(deep_network("1.03"), right, fixed16)) == kTenthBlock);
    CHECK(nodes_at_fault(verify_as(deep_network("1.1"), right, bf16)) == kTenthBlock);
    CHECK(nodes_at_fault(verify_as(deep_network("1", "1"), right, bf16)) == kTenthBlock);
}

TEST_CASE("one wrong weight is found", "[graph_verify]") {
    const int64_t index = GENERATE(0, 1000, 2303);
    CHECK(nodes_at_fault(verify_as(with_wrong_weight(index, 0.01F), with_wrong_weight(index, 0),
                                   {})) == Names{"conv0", "silu1"});
}

TEST_CASE("one wrong row inside the bands is found", "[graph_verify]") {
    const Built right = with_wrong_row(0, 0);
    const int64_t whole_bytes = int64_t{2} * 256 * 300 * 12 * 4;
    REQUIRE(right.net.plan(open_context(), right.net.graph(right.outputs)).info().workspace_bytes <
            whole_bytes / 2);
    const int64_t row = GENERATE(0, 37, 150, 299);
    CHECK(nodes_at_fault(verify_as(with_wrong_row(row, 0.01F), right, {})).back() == "add1");
}

TEST_CASE("a quantized layer may differ only at a tie", "[graph_verify]") {
    const auto build = [](const std::string& weight_scale) {
        Net net;
        const std::string codes =
            net.node("quantize", {net.input(Sizes{1, 16, 9, 9}), "0.01", "128"});
        const std::string x = net.node("dequantize", {codes, "0.01", "128"});
        const std::string w =
            net.node("quantize", {net.constant(Sizes{8, 16, 3, 3}), "0.01"}, R"("dtype":"s8")");
        const std::string y = net.node("conv", {x, net.node("dequantize", {w, weight_scale})});
        const std::string result = net.node("quantize", {y, "0.11", "120"});
        const Names outputs = {net.node("dequantize", {result, "0.11", "120"})};
        return Built{net, outputs};
    };
    CHECK(findings(verify_as(build("0.01"), build("0.01"), {})) == Names{});
    CHECK(nodes_at_fault(verify_as(build("0.01001"), build("0.01"), {})) ==
          Names{"dequantize1", "conv4", "quantize5"});
}

TEST_CASE("at a tie, only the two nearest codes are accepted", "[graph_verify]") {
    const auto build = [](const std::string& shift) {
        Net net;
        const std::string x = net.input({{4}, {2, 2, 2, 2}});
        const std::string tie = net.node("add", {net.node("multiply", {x, "10"}), shift});
        const std::string codes = net.node("quantize", {net.node("relu", {tie}), "1", "0"});
        const Names outputs = {net.node("dequantize", {codes, "1", "0"})};
        return Built{net, outputs};
    };
    const auto is_accepted = [&](const std::string& shift) {
        return findings(verify_as(build(shift), build("0.5"), {})).empty();
    };
    CHECK(!is_accepted("-1"));
    CHECK(is_accepted("0"));
    CHECK(is_accepted("1"));
    CHECK(!is_accepted("2"));
}

TEST_CASE("a node is inconclusive if rounding would hide a fault", "[graph_verify]") {
    Net net;
    const std::string y = net.conv(net.input(Sizes{1, 4, 6, 6}), 4, 3);
    const Names outputs = {net.node("subtract", {net.node("add", {y, "1000"}), "1000"})};
    const Context context = open_context();
    CHECK(findings(net.verify(context, outputs)) == Names{});
    CHECK(findings(net.verify(context, outputs, {.compute_dtype = CONVOPS_BF16})) ==
          Names{"subtract2: rounding hides 144 of 144 elements judged"});
}

TEST_CASE("nodes on NaN alone are inconclusive, and the caller's input is used", "[graph_verify]") {
    const auto judge_roots = [](float value) {
        Net net;
        const std::string x = net.input({{1, 2, 3}, std::vector<float>(6, value)});
        const Names outputs = {net.conv(net.node("sqrt", {x}), 1, 1)};
        return net.verify(open_context(), outputs);
    };
    CHECK(findings(judge_roots(2)) == Names{});
    CHECK(findings(judge_roots(-2), CONVOPS_TENSOR_WRONG) == Names{});
    CHECK(findings(judge_roots(-2)) ==
          Names{"sqrt0: every element judged is NaN or infinite",
                "conv1: a NaN or an infinity that it reads hides 3 of 3 elements judged"});
}

TEST_CASE("one NaN in a large tensor is found, wherever it is", "[graph_verify]") {
    const auto build = [](float odd_one) {
        Array terms{{700, 300}, std::vector<float>(210000)};
        terms.values[123456] = odd_one;
        Net net;
        const Names outputs = {net.node("add", {net.input(terms.dims), net.constant(terms)})};
        return Built{net, outputs};
    };
    const std::vector<Verdict> verdicts = verify_as(build(NAN), build(0), {});
    CHECK(nodes_at_fault(verdicts) == Names{"add0"});
    CHECK(verdicts[0].detail.starts_with("at (411, 156) it is nan"));
}

TEST_CASE("a verification says what is wrong, with the graph or the call", "[graph_verify]") {
    const auto text = [](const std::string& op, const std::string& result) {
        return R"({"inputs":[{"name":"x","shape":[4]}],"outputs":[")" + result +
               R"("],"nodes":[{"op":")" + op + R"(","inputs":["x"],"outputs":[")" + result +
               "\"]}]}";
    };
    const Context context = open_context();
    const Graph graph(text("sin", "y"), {});
    convops_error error;
    const auto status_as = [&](const std::string& json, convops_verdict_fn receive) {
        const convops_graph_desc desc{.struct_size = sizeof desc, .json = json.c_str()};
        return convops_graph_verify(context.get(), graph.get(), &desc, nullptr, receive, nullptr,
                                    &error);
    };
    const convops_verdict_fn go_on = [](void*, const convops_tensor_verdict*) { return 0; };
    const convops_verdict_fn stop = [](void*, const convops_tensor_verdict*) { return 1; };
    CHECK(status_as(text("sin", "y"), go_on) == CONVOPS_OK);
    CHECK(status_as(text("sin", "y"), stop) == CONVOPS_CANCELLED);
    CHECK(status_as(text("sin", "y"), nullptr) == CONVOPS_INVALID);
    CHECK(status_as(text("cos", "y"), go_on) == CONVOPS_WRONG_RESULT);
    CHECK(std::string(error.message).starts_with(R"(the tensor "y" is wrong: at ()"));
    CHECK(status_as(text("sin", "z"), go_on) == CONVOPS_INVALID);
    CHECK(std::string(error.message).starts_with("the graph was not made from desc"));
}

TEST_CASE("random graphs agree with float64", "[graph_verify]") {
    const Context context = open_context();
    Tally tally;
    for (uint32_t seed = 1; seed <= graph_count(40); ++seed) {
        const auto [net, outputs] = random_graph(seed, 6);
        INFO("seed " << seed << ": " << net.json(outputs));
        const Setup setup{.unfused = seed % 10 == 0,
                          .threads = 1 + seed % 3,
                          .math = seed % 4 == 0 ? CONVOPS_MATH_FASTEST : CONVOPS_MATH_STRICT,
                          .strides_seed = seed % 2 * seed};
        tally.add(net.verify(context, outputs, setup));
        const Setup narrow{.compute_dtype = seed % 2 == 0 ? CONVOPS_BF16 : CONVOPS_F16};
        tally.add(net.verify(context, outputs, narrow));
    }
    tally.check_few_are_inconclusive();
}

TEST_CASE("random quantized graphs agree with float64", "[graph_verify]") {
    const Context context = open_context();
    // Powers of two make ties, at which either code is accepted. Calibrated scales do not.
    const Scales scales = GENERATE(Scales::kPowersOfTwo, Scales::kAny);
    Tally tally;
    for (uint32_t seed = 1; seed <= graph_count(20); ++seed) {
        const auto [net, outputs] = random_quantized_graph(seed, 4, scales);
        INFO("seed " << seed << ": " << net.json(outputs));
        const Setup setup{.compute_dtype = seed % 4 == 0 ? CONVOPS_BF16 : CONVOPS_F32};
        tally.add(net.verify(context, outputs, setup));
    }
    tally.check_few_are_inconclusive();
}

TEST_CASE("random graphs that run by bands agree with float64", "[graph_verify]") {
    const Context context = open_context();
    Tally tally;
    const std::vector<Sizes> inputs = {{1, 20, 301, 64}, {3, 16, 130, 66}};
    for (uint32_t seed = 1; seed <= graph_count(6); ++seed) {
        auto [net, outputs] = random_graph(seed, 4, inputs[seed % 2]);
        outputs.resize(1);
        INFO("seed " << seed << ": " << net.json(outputs));
        const Setup setup{.compute_dtype = seed % 3 == 0 ? CONVOPS_BF16 : CONVOPS_F32,
                          .math = seed % 3 == 1 ? CONVOPS_MATH_FASTEST : CONVOPS_MATH_STRICT};
        tally.add(net.verify(context, outputs, setup));
    }
    tally.check_few_are_inconclusive();
}

}  // namespace convops::test
