/* A causal filter over a stream, a chunk at a time, on the device that the first argument names.
 * Each run hands its last samples to the next, so the results are those of the whole signal. */
#include <convops/convops.h>
#include <stdio.h>

enum { CHUNK = 4, CARRIED = 2, CHUNKS = 3 };
enum { SAMPLES, PAST, FILTERED, PRESENT, PORTS }; /* the graph's inputs, then its outputs */

static const char* const network =
    "{\"inputs\": [{\"name\": \"samples\", \"shape\": [1, 1, 4]},"
    "              {\"name\": \"past\", \"shape\": [1, 1, 2]}],"
    " \"nodes\": [{\"op\": \"causal_conv\", \"inputs\": [\"samples\", \"taps\", null, \"past\"],"
    "              \"outputs\": [\"filtered\", \"present\"]}],"
    " \"outputs\": [\"filtered\", \"present\"]}";

static convops_status make_plan(const convops_context* context, convops_graph_plan** plan,
                                convops_error* error) {
    const float taps[] = {100, 10, 1}; /* the last is that of the newest sample */
    const int64_t dims[] = {1, 1, 3};
    const convops_tensor_desc weights = {
        .struct_size = sizeof weights, .name = "taps", .rank = 3, .dims = dims, .data = taps};
    const convops_tensor_desc* const constants[] = {&weights};
    const convops_graph_desc desc = {
        .struct_size = sizeof desc, .json = network, .constants = constants, .constant_count = 1};
    convops_graph* graph = NULL;
    convops_status status = convops_graph_create(&desc, &graph, error);
    if (status == CONVOPS_OK) status = convops_graph_plan_create(context, graph, NULL, plan, error);
    convops_graph_destroy(graph);
    return status;
}

static int filter(const convops_context* context, const convops_graph_plan* plan,
                  const float* signal, float* results, convops_error* error) {
    const float silence[CARRIED] = {0};
    const int64_t bytes = CHUNK * (int64_t)sizeof(float);
    convops_graph_plan_info info = {.struct_size = sizeof info};
    void *buffers[PORTS] = {NULL}, *workspace = NULL;
    int failed = convops_graph_plan_get_info(plan, &info, error) ||
                 convops_memory_allocate(context, info.workspace_bytes, &workspace, error);
    for (int port = 0; port < PORTS && !failed; ++port) {
        failed = convops_memory_allocate(context, bytes, &buffers[port], error);
    }
    failed =
        failed || convops_memory_copy(context, buffers[PAST], silence, sizeof silence, NULL, error);
    for (int first = 0; first < CHUNKS * CHUNK && !failed; first += CHUNK) {
        failed =
            convops_memory_copy(context, buffers[SAMPLES], signal + first, bytes, NULL, error) ||
            convops_graph_plan_run(plan, buffers, PORTS, workspace, info.workspace_bytes, NULL,
                                   error) ||
            convops_memory_copy(context, results + first, buffers[FILTERED], bytes, NULL, error);
        void* spent = buffers[PAST];
        buffers[PAST] = buffers[PRESENT];
        buffers[PRESENT] = spent;
    }
    for (int port = 0; port < PORTS; ++port) convops_memory_free(context, buffers[port]);
    convops_memory_free(context, workspace);
    return failed;
}

int main(int argc, char** argv) {
    const float signal[CHUNKS * CHUNK] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3};
    const float whole[CHUNKS * CHUNK] = {1, 12, 123, 234, 345, 456, 567, 678, 789, 891, 912, 123};
    float results[CHUNKS * CHUNK] = {0};

    const convops_context_desc desc = {.struct_size = sizeof desc,
                                       .device = argc > 1 ? argv[1] : "cpu"};
    convops_context* context = NULL;
    convops_graph_plan* plan = NULL;
    convops_error error;
    int failed = convops_context_create(&desc, &context, &error) ||
                 make_plan(context, &plan, &error) ||
                 filter(context, plan, signal, results, &error);
    if (failed) fprintf(stderr, "%s\n", error.message);
    for (int i = 0; i < CHUNKS * CHUNK && !failed; ++i) {
        printf("%g -> %g\n", signal[i], results[i]);
        failed = results[i] != whole[i];
    }
    convops_graph_plan_destroy(plan);
    convops_context_destroy(context);
    return failed;
}
