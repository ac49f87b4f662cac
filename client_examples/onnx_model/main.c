/* Runs an ONNX model such as YOLO11n on a grey image, with no runtime: onnx_model yolo11n.onnx */
#include <convops/convops.h>
#include <stdio.h>
#include <stdlib.h>

static convops_error error;
static void check(convops_status status) {
    if (status == CONVOPS_OK) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

int main(int argc, char** argv) {
    const convops_graph_desc desc = {.struct_size = sizeof desc,
                                     .path = argc > 1 ? argv[1] : "yolo11n.onnx"};
    convops_context* context;
    convops_graph* graph;
    convops_graph_plan* plan;
    convops_graph_plan_info info = {.struct_size = sizeof info};
    check(convops_context_create(NULL, &context, &error));
    check(convops_graph_create(&desc, &graph, &error));
    check(convops_graph_plan_create(context, graph, NULL, &plan, &error));
    check(convops_graph_plan_get_info(plan, &info, &error));

    const int64_t count = info.input_count + info.output_count;
    void *buffers[count], *workspace;
    convops_tensor_info tensor = {.struct_size = sizeof tensor};
    for (int64_t i = 0; i < count; ++i) { /* the inputs, then the outputs */
        check(convops_graph_plan_get_tensor(plan, i, &tensor, &error));
        check(convops_memory_allocate(context, tensor.bytes, &buffers[i], &error));
        for (size_t k = 0; k < tensor.bytes / sizeof(float); ++k) ((float*)buffers[i])[k] = 0.5F;
    }
    check(convops_memory_allocate(context, info.workspace_bytes, &workspace, &error));
    check(convops_graph_plan_run(plan, buffers, count, workspace, info.workspace_bytes, NULL,
                                 &error));
    if (tensor.dtype == CONVOPS_F32 && tensor.bytes > 0) {
        printf("%s starts with %g\n", tensor.name, *(float*)buffers[count - 1]);
    }
    return 0; /* a longer program would free the memory, and destroy the three handles */
}
