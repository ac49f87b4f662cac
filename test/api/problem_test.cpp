// Descriptors: what they mean, and what is said of bad ones.
#include <functional>

#include "layer.hpp"

namespace convops::test {
namespace {

convops_problem_desc small_conv() {
    return {.struct_size = sizeof(convops_problem_desc),
            .spatial_rank = 2,
            .batch = 1,
            .in_channels = 64,
            .out_channels = 8,
            .input_size = {9, 7},
            .kernel = {3, 3}};
}

std::string outcome_of(const convops_problem_desc& desc) {
    auto* problem = reinterpret_cast<convops_problem*>(1);
    const std::string text = outcome(convops_problem_create, &desc, &problem);
    CHECK((problem != nullptr) == (text == "ok"));
    convops_problem_destroy(problem);
    return text;
}

std::string changed(const std::function<void(convops_problem_desc&)>& change) {
    convops_problem_desc desc = small_conv();
    change(desc);
    return outcome_of(desc);
}

std::string with_operand(convops_operand_desc operand) {
    operand.struct_size = sizeof operand;
    const convops_operand_desc* operands[] = {&operand};
    return changed([&](auto& d) { d.operands = operands, d.operand_count = 1; });
}

}  // namespace

TEST_CASE("a problem tells its operands' shapes before they exist", "[api]") {
    convops_problem_desc desc = small_conv();
    desc.layout = CONVOPS_CHANNELS_LAST;
    desc.stride[0] = 2;
    const Problem problem(desc);
    const convops_operand_info output = problem.operand(CONVOPS_OUTPUT);
    CHECK(std::vector(output.dims, output.dims + output.rank) == std::vector<int64_t>{1, 8, 4, 5});
    CHECK(std::vector(output.strides + 1, output.strides + 4) == std::vector<int64_t>{1, 40, 8});
    CHECK(output.bytes == 640);
    CHECK(output.access == CONVOPS_WRITTEN);
    CHECK(problem.operand(CONVOPS_BIAS).access == CONVOPS_UNUSED);
    CHECK(Problem(problem.json()).json() == problem.json());
}

TEST_CASE("a bad descriptor is refused with its field, value and rule", "[api]") {
    CHECK(changed([](auto& d) { d.groups = 3; }) ==
          "invalid: groups (3) must divide in_channels (64)");
    CHECK_HOLDS(changed([](auto& d) { d.batch = -1; }), "invalid: batch (-1)");
    CHECK_HOLDS(changed([](auto& d) { d.spatial_rank = 4; }), "invalid: spatial_rank (4)");
    CHECK_HOLDS(changed([](auto& d) { d.kernel[1] = 0; }), "invalid: kernel[1] (0)");
    CHECK_HOLDS(changed([](auto& d) { d.kernel[1] = 8; }), "invalid: the output size (0)");
    CHECK_HOLDS(changed([](auto& d) { d.stride[0] = -2; }), "invalid: stride[0] (-2)");
    CHECK_HOLDS(changed([](auto& d) { d.ceil_mode = 1; }), "ceil_mode does not apply to conv");
    CHECK_HOLDS(changed([](auto& d) { d.alpha = 2; }), "alpha (2) needs alpha_given");
    CHECK_HOLDS(changed([](auto& d) { d.pad_end[0] = 1; }), "needs pad_end_given");
    CHECK_HOLDS(changed([](auto& d) { d.operand_count = 1; }), "operands[0] must not be null");
    CHECK_HOLDS(changed([](auto& d) { d.activation = CONVOPS_RELU, d.direction = 1; }), "fwd only");
}

TEST_CASE("unknown enumeration values are refused", "[api]") {
    const int32_t value = GENERATE(-1, 99, INT32_MAX);
    const std::string shown = " (" + std::to_string(value) + ")";
    CHECK_HOLDS(changed([&](auto& d) { d.op = value; }), ": op" + shown);
    CHECK_HOLDS(changed([&](auto& d) { d.direction = value; }), ": direction" + shown);
    CHECK_HOLDS(changed([&](auto& d) { d.dtype = value; }), ": dtype" + shown);
    CHECK_HOLDS(changed([&](auto& d) { d.layout = value; }), ": layout" + shown);
    CHECK_HOLDS(changed([&](auto& d) { d.pad_mode = value; }), ": pad_mode" + shown);
    CHECK_HOLDS(changed([&](auto& d) { d.activation = value; }), ": activation" + shown);
    CHECK_HOLDS(with_operand({.role = value}), "role" + shown);
}

TEST_CASE("sizes that overflow are refused", "[api]") {
    const int64_t huge = GENERATE(int64_t{1} << 55, INT64_MAX);
    CHECK_HOLDS(changed([&](auto& d) { d.batch = huge; }), "invalid");
    CHECK_HOLDS(changed([&](auto& d) { d.input_size[0] = d.input_size[1] = huge; }), "invalid");
    CHECK_HOLDS(changed([&](auto& d) { d.pad[0] = huge; }), "invalid");
    CHECK_HOLDS(changed([&](auto& d) { d.dilation[0] = huge; }), "invalid");
    const int64_t strides[] = {0, huge, 7, 1};
    CHECK_HOLDS(with_operand({.role = CONVOPS_INPUT, .strides = strides}), "input is too large");
}

TEST_CASE("an operand may have strides and a dtype of its own", "[api]") {
    const int64_t overlapping[] = {0, 30, 5, 1};
    CHECK_HOLDS(with_operand({.role = CONVOPS_OUTPUT, .strides = overlapping}),
                "invalid: the strides of output make its elements overlap");
    CHECK(with_operand({.role = CONVOPS_INPUT, .strides = overlapping}) == "ok");
    CHECK(with_operand({.role = CONVOPS_WEIGHTS, .dtype = CONVOPS_F16}) == "ok");
    CHECK_HOLDS(with_operand({.role = CONVOPS_WEIGHTS, .dtype = CONVOPS_I64}),
                "invalid: the dtype of weights (i64)");
}

TEST_CASE("structs from older and newer releases are accepted", "[api]") {
    struct {
        convops_problem_desc desc = small_conv();
        int64_t later_field = 0;
    } longer;
    longer.desc.struct_size = sizeof longer;
    CHECK(outcome_of(longer.desc) == "ok");
    longer.later_field = 1;
    CHECK_HOLDS(outcome_of(longer.desc), "unsupported: desc sets byte");

    // What lies past the stated size is not read.
    CHECK(changed([](auto& d) {
              d.struct_size = offsetof(convops_problem_desc, ceil_mode), d.ceil_mode = 1;
          }) == "ok");
    CHECK_HOLDS(changed([](auto& d) { d.struct_size = 0; }), "invalid: desc.struct_size (0)");
    CHECK_HOLDS(
        changed([](auto& d) { d.struct_size = offsetof(convops_problem_desc, operands) + 4; }),
        "invalid: desc.struct_size");
    CHECK_HOLDS(changed([](auto& d) { d.struct_size = 1 << 20; }), "invalid: desc.struct_size");

    // Nor is it written.
    convops_operand_info info{.struct_size = offsetof(convops_operand_info, bytes), .bytes = -7};
    CHECK(outcome(convops_problem_get_operand, Problem(kConv).get(), CONVOPS_INPUT, &info) == "ok");
    CHECK(info.dims[1] == 32);
    CHECK(info.bytes == -7);
}

TEST_CASE("every pointer that is needed is checked", "[api]") {
    const Context owner;
    Layer layer;
    convops_context* context = owner.get();
    const convops_problem* problem = layer.problem.get();
    const convops_line_fn ignore = [](void*, const char*) {};
    const auto names = [](const std::string& text, const std::string& argument) {
        CHECK(text == "invalid: " + argument + " must not be null");
    };
    convops_problem* new_problem = nullptr;
    convops_plan* plan = nullptr;
    void* memory = nullptr;
    auto candidate = make<convops_candidate>();
    names(outcome(convops_list_devices, nullptr, nullptr), "receive");
    names(outcome(convops_context_create, nullptr, nullptr), "context");
    names(outcome(convops_context_get_info, context, nullptr), "info");
    names(outcome(convops_context_measure_peak, context, 0, 0, nullptr), "flops");
    names(outcome(convops_memory_allocate, nullptr, 8, &memory), "context");
    names(outcome(convops_memory_copy, context, nullptr, &memory, 8, nullptr), "destination");
    names(outcome(convops_problem_create, nullptr, &new_problem), "desc");
    names(outcome(convops_problem_from_json, nullptr, &new_problem), "json");
    names(outcome(convops_problem_from_json, kConv, nullptr), "problem");
    names(outcome(convops_problem_to_json, problem, nullptr), "json");
    names(outcome(convops_problem_get_operand, problem, 0, nullptr), "info");
    names(outcome(convops_plan_create, nullptr, problem, nullptr, &plan), "context");
    names(outcome(convops_plan_create, context, nullptr, nullptr, &plan), "problem");
    names(outcome(convops_plan_get_info, nullptr, nullptr), "plan");
    names(outcome(convops_plan_pack_weights, nullptr, nullptr, nullptr, 0, nullptr), "plan");
    names(outcome(convops_plan_run, layer.plan.get(), nullptr, 3, nullptr, 0, nullptr), "buffers");
    names(outcome(convops_list_instances, nullptr, nullptr, nullptr), "receive");
    names(outcome(convops_instance_check, nullptr, nullptr, problem, nullptr), "instance");
    names(outcome(convops_tune, context, nullptr, nullptr, nullptr, nullptr), "problem");
    names(outcome(convops_ranking_get, nullptr, 0, &candidate), "ranking");
    names(outcome(convops_db_list, nullptr, ignore, nullptr), "context");
    names(outcome(convops_db_merge, context, nullptr, nullptr), "path");
    names(outcome(convops_db_prune, nullptr, nullptr), "context");

    CHECK(convops_problem_from_json("{", &new_problem, nullptr) == CONVOPS_INVALID);
    convops_context_destroy(nullptr);
    convops_problem_destroy(nullptr);
    convops_plan_destroy(nullptr);
    convops_ranking_destroy(nullptr);
}

TEST_CASE("a bad device is named", "[api]") {
    const auto open = [](const char* device) {
        const convops_context_desc desc{.struct_size = sizeof desc, .device = device};
        convops_context* context = nullptr;
        return outcome(convops_context_create, &desc, &context);
    };
    CHECK_HOLDS(open("tpu"), "invalid: device (\"tpu\")");
    CHECK_HOLDS(open("cpu:x"), "invalid: device (\"cpu:x\")");
    CHECK_HOLDS(open("cuda:99"), "no_device");
}

}  // namespace convops::test
