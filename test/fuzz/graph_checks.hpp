// What the fuzzers of graphs and of ONNX models ask of a graph.
#pragma once

#include "exercise.hpp"

inline bool is_accepted(convops_status status, const convops_error& error) {
    if (status == CONVOPS_OK) return true;
    expect(status == CONVOPS_INVALID || status == CONVOPS_UNSUPPORTED, error.message);
    expect(error.message[0] != '\0', "a refusal gives a message");
    return false;
}

inline void plan(const convops_graph* graph) {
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
