// A graph's JSON. It is refused with a message, or it can be made, fused and unfused, and planned.
#include <array>
#include <string>
#include <vector>

#include "exercise.hpp"

namespace {

struct Constant {
    const char* name;
    std::vector<int64_t> dims;
};

const std::array<Constant, 5> kConstants = {
    {{"w", {4, 4, 3, 3}}, {"d", {4, 1, 3}}, {"m", {4, 4}}, {"v", {4}}, {"s", {4, 1, 1}}}};

bool is_accepted(convops_status status, const convops_error& error) {
    if (status == CONVOPS_OK) return true;
    expect(status == CONVOPS_INVALID || status == CONVOPS_UNSUPPORTED, error.message);
    expect(error.message[0] != '\0', "a refusal gives a message");
    return false;
}

void plan(const convops_graph* graph) {
    static const convops_context* const context = open_context("");
    convops_graph_plan* plan = nullptr;
    convops_error error{};
    if (!is_accepted(convops_graph_plan_create(context, graph, nullptr, &plan, &error), error)) {
        return;
    }
    convops_graph_plan_info info{.struct_size = sizeof info};
    expect(convops_graph_plan_get_info(plan, &info, &error) == CONVOPS_OK, error.message);
    for (int64_t i = 0; i < info.step_count; ++i) {
        convops_step_info step{.struct_size = sizeof step};
        expect(convops_graph_plan_get_step(plan, i, &step, &error) == CONVOPS_OK, error.message);
        expect(step.node_count > 0, "a step has a node");
    }
    convops_graph_plan_destroy(plan);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
    static const std::vector<float> values(4 * 4 * 3 * 3, 0.5F);
    std::array<convops_tensor_desc, kConstants.size()> tensors{};
    std::array<const convops_tensor_desc*, kConstants.size()> pointers{};
    for (size_t i = 0; i < kConstants.size(); ++i) {
        tensors[i] = {.struct_size = sizeof tensors[i],
                      .name = kConstants[i].name,
                      .rank = std::ssize(kConstants[i].dims),
                      .dims = kConstants[i].dims.data(),
                      .data = values.data()};
        pointers[i] = &tensors[i];
    }
    const std::string json(bytes, bytes + size);
    convops_graph_desc desc{.struct_size = sizeof desc,
                            .json = json.c_str(),
                            .constants = pointers.data(),
                            .constant_count = std::ssize(pointers)};
    convops_error error{};
    if (!is_accepted(convops_graph_create(&desc, nullptr, &error), error)) return 0;
    for (desc.unfused = 0; desc.unfused <= 1; ++desc.unfused) {
        convops_graph* graph = nullptr;
        expect(convops_graph_create(&desc, &graph, &error) == CONVOPS_OK, error.message);
        plan(graph);
        convops_graph_destroy(graph);
    }
    return 0;
}
