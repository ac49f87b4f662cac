/* A program written against the second release, with that release's header. It never changes.
 * Usage: client TUNING_DB */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "convops.h"

static convops_error error;

#define CHECK(condition) check(condition, #condition)
#define CALL(call) check((call) == CONVOPS_OK, error.message)

static void check(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "%s\n", what);
    exit(1);
}

static void count_line(void* count, const char* line) { *(int*)count += line[0] == '{'; }

static void serial_for(void* calls, int64_t count, convops_task_fn task, void* state) {
    ++*(int*)calls;
    for (int64_t i = 0; i < count; ++i) task(state, i);
}

static void run_layer(const convops_context* context, const convops_problem_desc* desc,
                      void* const* buffers) {
    int calls = 0;
    const convops_run_options options = {
        .struct_size = sizeof options, .parallel_for = serial_for, .parallel_for_user = &calls};
    convops_plan_info info = {.struct_size = sizeof info};
    convops_problem* problem;
    convops_plan* plan;
    void* workspace;
    CALL(convops_problem_create(desc, &problem, &error));
    CALL(convops_plan_create(context, problem, NULL, &plan, &error));
    CALL(convops_plan_get_info(plan, &info, &error));
    CALL(convops_memory_allocate(context, info.workspace_bytes, &workspace, &error));
    CALL(convops_plan_run_with(plan, buffers, CONVOPS_SLOPES + 1, workspace, info.workspace_bytes,
                               &options, &error));
    convops_memory_free(context, workspace);
    convops_plan_destroy(plan);
    convops_problem_destroy(problem);
}

static convops_problem_desc three_samples(void) {
    const convops_problem_desc desc = {.struct_size = sizeof desc,
                                       .spatial_rank = 1,
                                       .batch = 1,
                                       .in_channels = 1,
                                       .out_channels = 1,
                                       .input_size = {3},
                                       .kernel = {2},
                                       .pad = {1},
                                       .pad_end_given = 1};
    return desc;
}

static void run_quantized_layer(const convops_context* context) {
    uint8_t input[] = {12, 14, 20}, input_zero_point = 10, output_zero_point = 100, output[3];
    int8_t weights[] = {-3, 1};
    float scale = 0.5F, output_scale = 1;
    void* buffers[CONVOPS_SLOPES + 1] = {[CONVOPS_INPUT] = input,
                                         [CONVOPS_WEIGHTS] = weights,
                                         [CONVOPS_OUTPUT] = output,
                                         [CONVOPS_SCALE] = &scale,
                                         [CONVOPS_INPUT_ZERO_POINT] = &input_zero_point,
                                         [CONVOPS_OUTPUT_SCALE] = &output_scale,
                                         [CONVOPS_OUTPUT_ZERO_POINT] = &output_zero_point};
    convops_problem_desc desc = three_samples();
    desc.dtype = CONVOPS_U8;
    desc.scale = CONVOPS_PER_TENSOR;
    run_layer(context, &desc, buffers);
    CHECK(output[0] == 101 && output[1] == 99 && output[2] == 99);
}

static void run_reflecting_layer(const convops_context* context) {
    float input[] = {1, 2, 4}, weights[] = {-1, 1}, slope = 0.25F, output[3];
    void* buffers[CONVOPS_SLOPES + 1] = {[CONVOPS_INPUT] = input,
                                         [CONVOPS_WEIGHTS] = weights,
                                         [CONVOPS_OUTPUT] = output,
                                         [CONVOPS_SLOPES] = &slope};
    convops_problem_desc desc = three_samples();
    desc.pad_with = CONVOPS_PAD_REFLECT;
    desc.activation = CONVOPS_PRELU;
    run_layer(context, &desc, buffers);
    CHECK(output[0] == -0.25F && output[1] == 1 && output[2] == 2);
}

static void run_graph(convops_context* context) {
    static const int64_t weight_dims[] = {1, 1, 2}, input_dims[] = {1, 1, 4};
    float input[] = {1, 2, 1, 5}, weights[] = {-1, 1}, output[3];
    void* buffers[] = {input, output};
    const convops_tensor_desc constant = {.struct_size = sizeof constant,
                                          .name = "w",
                                          .rank = 3,
                                          .dims = weight_dims,
                                          .data = weights};
    const convops_tensor_desc shape = {
        .struct_size = sizeof shape, .name = "x", .rank = 3, .dims = input_dims};
    const convops_tensor_desc *constants = &constant, *shapes = &shape;
    const convops_graph_desc desc = {
        .struct_size = sizeof desc,
        .json =
            "{\"inputs\": [{\"name\": \"x\", \"shape\": [1, 1, null]}], \"nodes\": ["
            "{\"op\": \"conv\", \"inputs\": [\"x\", \"w\"], \"outputs\": [\"a\"]},"
            "{\"op\": \"relu\", \"inputs\": [\"a\"], \"outputs\": [\"y\"]}], \"outputs\": [\"y\"]}",
        .constants = &constants,
        .constant_count = 1};
    const convops_graph_plan_options options = {
        .struct_size = sizeof options, .tensors = &shapes, .tensor_count = 1, .threads = 1};
    const convops_tune_options tune_options = {.struct_size = sizeof tune_options, .no_store = 1};
    convops_graph_plan_info info = {.struct_size = sizeof info};
    convops_tensor_info result = {.struct_size = sizeof result};
    convops_step_info step = {.struct_size = sizeof step};
    convops_graph_tuning tuning = {.struct_size = sizeof tuning};
    convops_graph* graph;
    convops_graph_plan* plan;
    void* workspace;

    CALL(convops_graph_create(&desc, &graph, &error));
    CALL(convops_graph_plan_create(context, graph, &options, &plan, &error));
    CALL(convops_graph_plan_get_info(plan, &info, &error));
    CALL(convops_graph_plan_get_tensor(plan, 1, &result, &error));
    CHECK(strcmp(result.name, "y") == 0 && result.dims[2] == 3 && result.bytes == 12);
    CALL(convops_graph_plan_get_step(plan, 0, &step, &error));
    CHECK(step.node_count > 0);
    CALL(convops_memory_allocate(context, info.workspace_bytes, &workspace, &error));
    CALL(convops_graph_plan_run(plan, buffers, 2, workspace, info.workspace_bytes, NULL, &error));
    CHECK(output[0] == 1 && output[1] == 0 && output[2] == 4);
    CALL(convops_graph_tune(context, graph, &options, &tune_options, &tuning, &error));
    CHECK(tuning.seconds_after <= tuning.seconds_before);

    convops_memory_free(context, workspace);
    convops_graph_plan_destroy(plan);
    convops_graph_destroy(graph);
}

int main(int argc, char** argv) {
    convops_context_desc desc = {.struct_size = sizeof desc};
    convops_context* context;
    int records = 0;

    CHECK(argc == 2);
    desc.db_path = argv[1];
    CALL(convops_context_create(&desc, &context, &error));
    CALL(convops_db_list(context, count_line, &records, &error));
    CHECK(records == 8);
    run_quantized_layer(context);
    run_reflecting_layer(context);
    run_graph(context);
    convops_context_destroy(context);
    return 0;
}
