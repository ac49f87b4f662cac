/* A first convolution on the CPU: a 2x2 box filter over a 3x3 image. */
#include <convops/convops.h>
#include <stdio.h>

int main(void) {
    float input[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, weights[] = {1, 1, 1, 1}, output[4] = {0};
    void* buffers[] = {
        [CONVOPS_INPUT] = input, [CONVOPS_WEIGHTS] = weights, [CONVOPS_OUTPUT] = output};
    const convops_problem_desc desc = {.struct_size = sizeof desc,
                                       .spatial_rank = 2,
                                       .batch = 1,
                                       .in_channels = 1,
                                       .out_channels = 1,
                                       .input_size = {3, 3},
                                       .kernel = {2, 2}};
    convops_context* context = NULL;
    convops_problem* problem = NULL;
    convops_plan* plan = NULL;
    convops_plan_info info = {.struct_size = sizeof info};
    convops_error error;
    void* workspace = NULL;

    if (convops_context_create(NULL, &context, &error) ||
        convops_problem_create(&desc, &problem, &error) ||
        convops_plan_create(context, problem, NULL, &plan, &error) ||
        convops_plan_get_info(plan, &info, &error) ||
        convops_memory_allocate(context, info.workspace_bytes, &workspace, &error) ||
        convops_plan_run(plan, buffers, 3, workspace, info.workspace_bytes, NULL, &error)) {
        fprintf(stderr, "%s\n", error.message);
    } else {
        printf("%g %g %g %g by %s\n", output[0], output[1], output[2], output[3], info.instance);
    }
    convops_memory_free(context, workspace);
    convops_plan_destroy(plan);
    convops_problem_destroy(problem);
    convops_context_destroy(context);
    return output[0] == 12 && output[1] == 16 && output[2] == 24 && output[3] == 28 ? 0 : 1;
}
