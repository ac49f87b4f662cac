/* A whole network as one graph, at two image sizes, on the device that the first argument names.
 * It finds edges, and tells horizontal stripes from vertical ones. */
#include <convops/convops.h>
#include <stdio.h>

enum { SMALL_SIDE = 16, LARGE_SIDE = 64 };

static const char* const network =
    "{\"inputs\": [{\"name\": \"image\", \"shape\": [1, 1, null, null]}],"
    " \"nodes\": ["
    "  {\"op\": \"conv\", \"inputs\": [\"image\", \"edges\"], \"outputs\": [\"a\"]},"
    "  {\"op\": \"relu\", \"inputs\": [\"a\"], \"outputs\": [\"b\"]},"
    "  {\"op\": \"max_pool\", \"inputs\": [\"b\"], \"outputs\": [\"c\"], \"kernel\": 2},"
    "  {\"op\": \"mean\", \"inputs\": [\"c\"], \"outputs\": [\"d\"], \"axes\": [2, 3]},"
    "  {\"op\": \"linear\", \"inputs\": [\"d\", \"head\"], \"outputs\": [\"scores\"]}],"
    " \"outputs\": [\"scores\"]}";

static convops_status make_graph(convops_graph** graph, convops_error* error) {
    const float edges[] = {1, 1, -1, -1, 1, -1, 1, -1}, head[] = {1, -1, -1, 1};
    const int64_t edges_dims[] = {2, 1, 2, 2}, head_dims[] = {2, 2};
    const convops_tensor_desc first = {
        .struct_size = sizeof first, .name = "edges", .rank = 4, .dims = edges_dims, .data = edges};
    const convops_tensor_desc second = {
        .struct_size = sizeof second, .name = "head", .rank = 2, .dims = head_dims, .data = head};
    const convops_tensor_desc* const constants[] = {&first, &second};
    const convops_graph_desc desc = {
        .struct_size = sizeof desc, .json = network, .constants = constants, .constant_count = 2};
    return convops_graph_create(&desc, graph, error); /* it copies the constants */
}

/* A server would keep the plan and the workspace for the next image of this size. */
static int classify(const convops_context* context, const convops_graph* graph, const float* image,
                    int64_t side, float scores[2], convops_error* error) {
    const int64_t dims[] = {1, 1, side, side};
    const int64_t image_bytes = side * side * (int64_t)sizeof(float),
                  score_bytes = 2 * sizeof(float);
    const convops_tensor_desc input = {
        .struct_size = sizeof input, .name = "image", .rank = 4, .dims = dims};
    const convops_tensor_desc* const tensors[] = {&input};
    const convops_graph_plan_options options = {
        .struct_size = sizeof options, .tensors = tensors, .tensor_count = 1};
    convops_graph_plan_info info = {.struct_size = sizeof info};
    convops_graph_plan* plan = NULL;
    void *buffers[2] = {NULL, NULL}, *workspace = NULL;

    const int failed =
        convops_graph_plan_create(context, graph, &options, &plan, error) ||
        convops_graph_plan_get_info(plan, &info, error) ||
        convops_memory_allocate(context, image_bytes, &buffers[0], error) ||
        convops_memory_allocate(context, score_bytes, &buffers[1], error) ||
        convops_memory_allocate(context, info.workspace_bytes, &workspace, error) ||
        convops_memory_copy(context, buffers[0], image, image_bytes, NULL, error) ||
        convops_graph_plan_run(plan, buffers, 2, workspace, info.workspace_bytes, NULL, error) ||
        convops_memory_copy(context, scores, buffers[1], score_bytes, NULL, error);
    convops_memory_free(context, buffers[0]);
    convops_memory_free(context, buffers[1]);
    convops_memory_free(context, workspace);
    convops_graph_plan_destroy(plan);
    return failed;
}

int main(int argc, char** argv) {
    static float rows[SMALL_SIDE * SMALL_SIDE], columns[LARGE_SIDE * LARGE_SIDE];
    for (int i = 0; i < SMALL_SIDE * SMALL_SIDE; ++i) rows[i] = (float)(i / SMALL_SIDE % 2);
    for (int i = 0; i < LARGE_SIDE * LARGE_SIDE; ++i) columns[i] = (float)(i % 2);

    const convops_context_desc desc = {.struct_size = sizeof desc,
                                       .device = argc > 1 ? argv[1] : "cpu"};
    convops_context* context = NULL;
    convops_graph* graph = NULL;
    convops_error error;
    float small[2] = {0}, large[2] = {0};
    if (convops_context_create(&desc, &context, &error) || make_graph(&graph, &error) ||
        classify(context, graph, rows, SMALL_SIDE, small, &error) ||
        classify(context, graph, columns, LARGE_SIDE, large, &error)) {
        fprintf(stderr, "%s\n", error.message);
    } else {
        printf("16x16 rows:    horizontal %g, vertical %g\n", small[0], small[1]);
        printf("64x64 columns: horizontal %g, vertical %g\n", large[0], large[1]);
    }
    convops_graph_destroy(graph);
    convops_context_destroy(context);
    return small[0] > 1.99F && small[1] < -1.99F && large[0] < -1.99F && large[1] > 1.99F ? 0 : 1;
}
