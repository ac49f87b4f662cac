// Numbers at the ends of their types' ranges, and past them.
#include <cmath>
#include <sstream>

#include "net.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

const Array kSigned = {{1, 1, 4}, {-2, -1, 0, 3}};

// As text, in which NaN equals NaN. The graph must give the same fused and unfused.
std::string values_of(const Net& net, const std::string& output) {
    const auto text = [&](bool unfused) {
        const Array result = net.run(open_context(), {output}, {.unfused = unfused})[0];
        std::ostringstream out;
        for (const float value : result.values) out << (std::isnan(value) ? NAN : value + 0) << " ";
        return out.str();
    };
    CHECK(text(false) == text(true));
    return text(false);
}

// The op on a layer's result, which is kSigned.
std::string after_layer(const std::string& op, Names others, const std::string& keys = "") {
    Net net;
    const Names halves = {net.constant({{1, 1, 1}, {0.5F}}), net.constant(Array{{1}, {-1}})};
    const std::string x = net.input({{1, 1, 4}, {-2, 0, 2, 8}});
    others.insert(others.begin(), net.node("conv", {x, halves[0], halves[1]}));
    return values_of(net, net.node(op, others, keys));
}

}  // namespace

TEST_CASE("infinity and NaN may stand for any real number", "[graph]") {
    CHECK(after_layer("leaky_relu", {}, R"("slope":"inf")") == "-inf -inf 0 3 ");
    CHECK(after_layer("elu", {}, R"("slope":"nan")") == "nan nan 0 3 ");
    CHECK(after_layer("clamp", {}, R"("min":"-inf","max":0)") == "-2 -1 0 0 ");
    CHECK(after_layer("clamp", {}, R"("min":"inf")") == "inf inf inf inf ");
    CHECK(after_layer("hardsigmoid", {}, R"("offset":"-inf")") == "0 0 0 0 ");
    CHECK(after_layer("multiply", {"inf"}) == "-inf -inf nan inf ");
    CHECK(after_layer("divide", {"inf"}) == "0 0 0 0 ");
    CHECK(after_layer("add", {R"([1,"-inf","nan","inf"])"}) == "-1 -inf nan inf ");
    CHECK(after_layer("pad", {}, R"("pad":[0,0,1],"value":"nan")") == "nan -2 -1 0 3 nan ");
}

TEST_CASE("padding of minus infinity never wins a maximum", "[graph]") {
    Net net;
    const std::string padded =
        net.node("pad", {net.input(kSigned)}, R"("pad":[0,0,1],"value":"-inf")");
    CHECK(values_of(net, net.node("max_pool", {padded}, R"("kernel":2)")) == "-2 0 3 ");
}

TEST_CASE("a factor is folded within the range of the weights' type", "[graph]") {
    struct Case {
        int32_t dtype;
        float input;
        float weight;
        std::vector<float> factors;
        int64_t steps;  // but for copies
    };
    const auto [dtype, input, weight, factors, steps] =
        GENERATE(Case{CONVOPS_F16, 0x1p14F, 0x1.56p-5F, {0x1p-16F, 0x1p-18F}, 1},
                 Case{CONVOPS_F16, 0x1p-12F, 0x1.56p3F, {0x1p14F, 0x1p13F}, 1},
                 Case{CONVOPS_F16, 0x1p-3F, 0x1.56p-5F, {0x1p-24F, 0x1p16F}, 2},
                 Case{CONVOPS_BF16, 0x1p100F, 0x1.56p-60F, {0x1p-80F, 0x1p-90F}, 1},
                 Case{CONVOPS_F32, 0x1p-100F, 0x1.56p60F, {0x1p80F, 0x1p90F}, 1});
    Net net;
    const std::string x = net.input({{1, 4, 1}, std::vector(4, input)});
    const std::string sums =
        net.node("conv", {x, net.constant({{2, 4, 1}, std::vector(8, weight)})});
    const std::string scaled = net.node("multiply", {sums, net.constant({{2, 1}, factors})});
    const Names output = {net.node("relu", {scaled})};
    const Context context = open_context();
    const Setup setup{.compute_dtype = dtype};
    const GraphPlan plan = net.plan(context, net.graph(output, setup), setup);
    const float sum = 4 * input * weight;
    CHECK(net.run(context, plan)[0].values == std::vector{sum * factors[0], sum * factors[1]});
    int64_t computing = 0;
    for (int64_t i = 0; i < plan.info().step_count; ++i) {
        computing += std::string(plan.step(i).instance).ends_with("copy") ? 0 : 1;
    }
    CHECK(computing == steps);
}

}  // namespace convops::test
