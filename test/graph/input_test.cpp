// What callers hand over: constants, files, and graphs and buffers that break a rule.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "api/layer.hpp"
#include "net.hpp"

namespace convops::test {
namespace {

// x is (1, 4, ?, 8).
std::string graph_of(const std::string& nodes) {
    return R"({"inputs":[{"name":"x","shape":[1,4,null,8]}],"outputs":["y"],"nodes":[)" + nodes +
           "]}";
}

// The constant w is (6, 4, 3, 3), and has no data.
std::string verdict(const std::string& json) {
    const int64_t dims[] = {6, 4, 3, 3};
    const convops_tensor_desc weights{
        .struct_size = sizeof weights, .name = "w", .rank = 4, .dims = dims};
    const convops_tensor_desc* const constants = &weights;
    const convops_graph_desc desc{.struct_size = sizeof desc,
                                  .json = json.c_str(),
                                  .constants = &constants,
                                  .constant_count = 1};
    return outcome(convops_graph_create, &desc, nullptr);
}

std::string verdict(const std::string& op, const std::string& inputs,
                    const std::string& keys = "") {
    return verdict(graph_of(R"({"name":"n","outputs":["y"],"op":")" + op + R"(","inputs":[)" +
                            inputs + "]" + keys + "}"));
}

template <class Make>
std::string thrown_by(Make make) {
    try {
        make();
    } catch (const Error& error) {
        return error.what();
    }
    return "nothing";
}

}  // namespace

TEST_CASE("a bad node's message names it and the rule", "[graph]") {
    CHECK(verdict("conv", R"("x","w")") == "ok");
    CHECK(verdict("conv", R"("x","w")", R"(,"groups":2)") ==
          R"(invalid: node "n" (conv): x has 4 channels, but the weights take 8)");
    CHECK_HOLDS(verdict("conv", R"("x","w")", R"(,"strides":2)"),
                R"((conv): unknown key "strides" in the node; did you mean "stride"?)");
    CHECK_HOLDS(verdict("conv", R"("x","w")", R"(,"dilation":4)"),
                "the output size (0) of spatial dimension 1");
    CHECK_HOLDS(verdict("conv", R"("x","v")"), R"(its input "v" is no input)");
    CHECK_HOLDS(verdict("conv", R"("x",null)"), "inputs[1] must not be null");
    CHECK_HOLDS(verdict("conv", R"("x","w","w")"),
                "the shape of the bias ([6, 4, 3, 3]) must be [6]");
    CHECK_HOLDS(verdict("softmin", R"("x")"), R"(unsupported: node "n": unknown op "softmin")");
    CHECK_HOLDS(verdict("relu", R"("y")"), R"(its input "y" is no input)");
    CHECK_HOLDS(verdict("add", R"("x","w")"),
                "the shapes [1, 4, ?, 8] and [6, 4, 3, 3] must broadcast");
    CHECK_HOLDS(verdict("concat", R"("x","w")"), "must differ only in axis 1");
    CHECK_HOLDS(verdict("transpose", R"("x")", R"(,"axes":[0,1,1,2])"), "names axis 1 twice");
    CHECK_HOLDS(verdict("reshape", R"("w")", R"(,"shape":[5,-1])"), "the 216 elements of x");
    CHECK_HOLDS(verdict("pad", R"("x")", R"(,"pad":[0,0,1,1],"mode":"mirror")"),
                "one of zeros, reflect");
    CHECK_HOLDS(verdict("pad", R"("x")", R"(,"pad":[0,0,1,-1],"mode":"reflect")"),
                "must be at least 0 with reflect padding");
    CHECK_HOLDS(verdict("pad", R"("x")", R"(,"pad":[0,0,1,99],"mode":"reflect")"),
                "pad[3] (99) must be at most");
    CHECK_HOLDS(verdict("linear", R"("x","x")"), "the weights must be a constant of rank 2");
    CHECK_HOLDS(verdict("matmul", R"("x","w")"), "must be as many as the rows of [6, 4, 3, 3]");
    CHECK_HOLDS(verdict("group_norm", R"("x")", R"(,"groups":3)"), "must divide the channels (4)");
    CHECK_HOLDS(verdict("depth_to_space", R"("x")", R"(,"block":3)"), "must be a multiple of 9");
    CHECK_HOLDS(verdict("sum", R"("x")", R"(,"axes":[])"), "must name at least one axis");
    CHECK_HOLDS(verdict("expand", R"("x")", R"(,"shape":[{"size_of":["x",4]}])"),
                "the axis of size_of (4) must be an axis");
    CHECK_HOLDS(verdict("reshape", R"("x")", R"(,"shape":[{"divide":[8,0]}])"), "divided by zero");
    const std::string relu = R"({"op":"relu","inputs":["x"],"outputs":["y"]})";
    CHECK_HOLDS(verdict(graph_of(relu + "," + relu)),
                R"(node "y" (relu): the tensor "y" is defined twice)");
    CHECK_HOLDS(verdict(graph_of("7")), R"(node "nodes[0]": a node (7) must be a JSON object)");
}

TEST_CASE("a number that makes no sense, or that was lost, is named", "[graph]") {
    CHECK_HOLDS(verdict("pad", R"("x")", R"(,"pad":[0,0,1,1],"value":true)"),
                R"(value (true) must be a number, "inf", "-inf" or "nan")");
    CHECK(verdict("leaky_relu", R"("x")", R"(,"slope":null)") == "ok");
    CHECK_HOLDS(verdict("add", R"("x",[1,null])"), "an input's value (null) must be");
    CHECK(verdict("clamp", R"("x")", R"(,"min":null,"max":"inf")") == "ok");
    CHECK_HOLDS(verdict("clamp", R"("x")", R"(,"min":"nan")"), "must not be NaN");
    CHECK_HOLDS(verdict("layer_norm", R"("x")", R"(,"epsilon":"inf")"), "(inf) must be finite");
    CHECK_HOLDS(verdict("upsample", R"("x")", R"(,"scale":"inf")"), "(inf) must be finite");
    CHECK_HOLDS(verdict("elu", R"("x")", R"(,"slope":-Infinity)"), "Write infinity and NaN as");
    CHECK_HOLDS(verdict("// a network\n" + graph_of("")), "JSON has no comments");
}

TEST_CASE("the rules of quantized tensors are named too", "[graph]") {
    // q is x in u8.
    const auto after_quantizing = [](const std::string& op, const std::string& rest) {
        return verdict(graph_of(R"({"op":"quantize","inputs":["x",0.5],"outputs":["q"]},
            {"name":"n","outputs":["y"],"op":")" +
                                op + R"(","inputs":)" + rest + "}"));
    };
    CHECK(after_quantizing("dequantize", R"(["q",[1,2,3,4],255])") == "ok");
    CHECK(after_quantizing("max_pool", R"(["q"],"kernel":2)") == "ok");
    CHECK(after_quantizing("relu", R"(["q"])") ==
          R"(unsupported: node "n" (relu): inputs[0] (u8) must be a float: dequantize it first)");
    CHECK_HOLDS(after_quantizing("concat", R"(["q","x"])"), "inputs[1] (a float) must be u8");
    CHECK_HOLDS(after_quantizing("dequantize", R"(["x",1])"), "x (a float) must be u8, s8 or s32");
    CHECK_HOLDS(after_quantizing("dequantize", R"(["q",1,256])"),
                "(256) must be a whole number that fits u8");
    CHECK_HOLDS(after_quantizing("dequantize", R"(["q",[1,2]])"), "the scale has 2 values");
    CHECK_HOLDS(after_quantizing("dequantize", R"(["q",[1,2]],"axis":4)"),
                "axis must be an axis of x");
    CHECK_HOLDS(after_quantizing("dequantize", R"(["q","w"])"), "must be a number or a list");
    CHECK_HOLDS(after_quantizing("quantize", R"(["x",1],"dtype":"s32")"), "must be u8 or s8");
    CHECK_HOLDS(after_quantizing("conv_integer", R"(["q","w"])"),
                "the weights (a float) must be u8 or s8");
}

TEST_CASE("a graph may have 65,536 nodes", "[graph]") {
    const auto chain = [](int count) {
        std::string nodes = R"({"op":"relu","inputs":["x"],"outputs":["1"]})";
        for (int i = 1; i < count; ++i) {
            nodes += R"(,{"op":"identity","inputs":[")" + std::to_string(i) + R"("],"outputs":[")" +
                     (i + 1 == count ? "y" : std::to_string(i + 1)) + R"("]})";
        }
        return graph_of(nodes);
    };
    CHECK(GraphPlan(open_context(), Graph(chain(65536), {}), {{"x", {1, 4, 2, 8}}})
              .info()
              .step_count == 1);
    CHECK_HOLDS(verdict(chain(65537)), "nodes has 65537 values, but takes at most 65536");
}

TEST_CASE("a plan checks its shapes, and a run its buffers", "[graph]") {
    const Context context = open_context();
    const Graph graph(graph_of(R"({"op":"max_pool","inputs":["x"],"outputs":["y"],"kernel":2})"),
                      {});
    const auto planning = [&](const std::vector<NamedTensor>& inputs) {
        return thrown_by([&] { GraphPlan(context, graph, inputs); });
    };
    CHECK_HOLDS(planning({}), R"(input "x": the graph does not give all its sizes)");
    CHECK_HOLDS(planning({{"x", {1, 4, 8}}}), "its rank (3) must be 4");
    CHECK_HOLDS(planning({{"x", {1, 4, 1, 8}}}), R"(node "y" (max_pool): the output size (0))");
    CHECK_HOLDS(planning({{"x", {1, 4, 2, 8}}, {"z", {1}}}), R"("z" is no input or output)");
    CHECK_HOLDS(planning({{"x", {1, 4, 2, 8}}, {"y", {1, 4, 2, 8}}}),
                "the computed one ([1, 4, 1, 4])");

    const GraphPlan plan(context, graph, {{"x", {1, 4, 2, 8}}});
    const Memory workspace(context, plan.info().workspace_bytes);
    std::vector<float> data(80);
    const auto running = [&](std::initializer_list<const void*> buffers) {
        return thrown_by([&] { plan.run(buffers, workspace); });
    };
    CHECK(running({data.data(), &data[64]}) == "nothing");
    CHECK_HOLDS(running({data.data(), &data[63]}), R"(is written, so it must not overlap "x")");
    CHECK_HOLDS(running({data.data(), nullptr}), R"("y" is null)");
    CHECK_HOLDS(running({data.data()}), "buffer_count (1) must be 2");
}

TEST_CASE("a graph file takes its constants from the safetensors file beside it", "[graph]") {
    const auto folder =
        std::filesystem::temp_directory_path() / ("graph" + std::to_string(getpid()));
    std::filesystem::create_directory(folder);
    Net net;
    const std::string x = net.input({{2}, {1, 2}});
    const Names output = {net.node("multiply", {net.node("add", {x, "a"}), "b"})};
    std::ofstream(folder / "net.json") << "\xef\xbb\xbf" << net.json(output);
    const auto load = [&] { return Graph::load(folder / "net.json"); };
    CHECK_HOLDS(thrown_by(load),
                R"(net.safetensors is missing, which should hold the constant "a")");

    const std::string header = R"({"__metadata__":{"format":"pt"},
        "b":{"dtype":"BF16","shape":[],"data_offsets":[0,2]},
        "a":{"dtype":"F32","shape":[2],"data_offsets":[2,10]}})";
    const uint64_t header_bytes = header.size();
    const std::string data("\x40\x40\0\0\x20\x41\0\0\xa0\x41", 10);  // 3; 10, 20
    const auto write = [&](size_t data_bytes) {
        std::ofstream(folder / "net.safetensors", std::ios::binary)
            << std::string(reinterpret_cast<const char*>(&header_bytes), 8) << header
            << data.substr(0, data_bytes);
    };
    write(10);
    const Context context = open_context();
    CHECK(net.run(context, GraphPlan(context, load()))[0] == Array{{2}, {33, 66}});
    write(9);
    CHECK_HOLDS(thrown_by(load), "data_offsets ([2,10]) must span 8 bytes inside the file");
    std::filesystem::remove_all(folder);
    CHECK_HOLDS(thrown_by(load), "cannot read");
}

}  // namespace convops::test
