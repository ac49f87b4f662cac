/* A program written against the first release, with that release's header. It never changes.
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

/* Every record of the stored db is understood. */
static void open_stored_db(const char* path) {
    const convops_context_desc desc = {.struct_size = sizeof desc, .db_path = path};
    convops_context* context;
    int records = 0;
    CALL(convops_context_create(&desc, &context, &error));
    CALL(convops_db_list(context, count_line, &records, &error));
    CHECK(records == 8);
    convops_context_destroy(context);
}

/* A context whose db has one record in that release's format, for this very device. */
static convops_context* open_with_record(void) {
    char record[1024];
    convops_context_desc desc = {.struct_size = sizeof desc, .db_text = ""};
    convops_context_info info = {.struct_size = sizeof info};
    convops_context* context;
    CALL(convops_context_create(&desc, &context, &error));
    CALL(convops_context_get_info(context, &info, &error));
    snprintf(record, sizeof record,
             "{\"format\":1,\"device\":\"%s\",\"isa\":\"%s\",\"problem\":{\"op\":\"conv\","
             "\"input\":[1,1,5],\"out_channels\":1,\"kernel\":2,\"stride\":2,\"pad_end\":1,"
             "\"bias\":true,\"alpha\":2,\"activation\":\"relu\"},\"options\":{\"threads\":1,"
             "\"math\":\"strict\",\"weights\":\"packed\",\"alignment\":16},"
             "\"instance\":\"cpu.baseline.conv_fwd.f32.any.generic\",\"ms\":1}",
             info.model, info.isa);
    convops_context_destroy(context);
    desc.db_text = record;
    CALL(convops_context_create(&desc, &context, &error));
    return context;
}

int main(int argc, char** argv) {
    float input[] = {1, 2, 3, 4, 5}, weights[] = {1, 10}, bias = -50, output[3] = {0};
    void* buffers[CONVOPS_PACKED_WEIGHTS + 1] = {
        [CONVOPS_INPUT] = input, [CONVOPS_OUTPUT] = output, [CONVOPS_BIAS] = &bias};
    const convops_problem_desc desc = {.struct_size = sizeof desc,
                                       .spatial_rank = 1,
                                       .batch = 1,
                                       .in_channels = 1,
                                       .out_channels = 1,
                                       .input_size = {5},
                                       .kernel = {2},
                                       .stride = {2},
                                       .pad_end = {1},
                                       .pad_end_given = 1,
                                       .bias = 1,
                                       .activation = CONVOPS_RELU,
                                       .alpha_given = 1,
                                       .alpha = 2};
    const convops_plan_options options = {
        .struct_size = sizeof options, .packed_weights = 1, .threads = 1};
    const convops_tune_options tuning = {.struct_size = sizeof tuning, .no_store = 1};
    convops_operand_info operand = {.struct_size = sizeof operand};
    convops_plan_info info = {.struct_size = sizeof info};
    convops_candidate winner = {.struct_size = sizeof winner};
    convops_context* context = open_with_record();
    convops_problem* problem;
    convops_plan* plan;
    convops_ranking* ranking;
    void* workspace;

    CHECK(argc == 2);
    open_stored_db(argv[1]);
    CHECK(convops_problem_from_json("{}", &problem, &error) == CONVOPS_INVALID);
    CALL(convops_problem_create(&desc, &problem, &error));
    CALL(convops_problem_get_operand(problem, CONVOPS_OUTPUT, &operand, &error));
    CHECK(operand.access == CONVOPS_WRITTEN && operand.dims[2] == 3 && operand.bytes == 12);

    CALL(convops_plan_create(context, problem, &options, &plan, &error));
    CALL(convops_plan_get_info(plan, &info, &error));
    CHECK(strcmp(info.source, "db") == 0);
    CALL(convops_memory_allocate(context, info.workspace_bytes, &workspace, &error));
    CALL(convops_memory_allocate(context, info.packed_weights_bytes,
                                 &buffers[CONVOPS_PACKED_WEIGHTS], &error));
    CALL(convops_plan_pack_weights(plan, weights, buffers[CONVOPS_PACKED_WEIGHTS],
                                   info.packed_weights_bytes, NULL, &error));
    CALL(convops_plan_run(plan, buffers, CONVOPS_PACKED_WEIGHTS + 1, workspace,
                          info.workspace_bytes, NULL, &error));
    CHECK(output[0] == 0 && output[1] == 36 && output[2] == 0);

    CALL(convops_tune(context, problem, &options, &tuning, &ranking, &error));
    CALL(convops_ranking_get(ranking, 0, &winner, &error));
    CHECK(winner.outcome == CONVOPS_CANDIDATE_TIMED && winner.seconds > 0);

    convops_ranking_destroy(ranking);
    convops_memory_free(context, buffers[CONVOPS_PACKED_WEIGHTS]);
    convops_memory_free(context, workspace);
    convops_plan_destroy(plan);
    convops_problem_destroy(problem);
    convops_context_destroy(context);
    return 0;
}
