/* A parallel_for on PyTorch's threads, for convops.torch. It links to nothing: Python finds the
 * functions of the OpenMP runtime that PyTorch has loaded, and passes them as `user`. */
#include <convops/convops.h>

#include "../module_export.h"

typedef struct {
    void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags);
    int (*thread_number)(void);
    int (*team_size)(void);
    int (*default_team_size)(void);
    int (*processors)(void);
} Runtime;

typedef struct {
    const Runtime* runtime;
    int64_t count;
    convops_task_fn task;
    void* state;
} Job;

static void run_share(void* data) {
    const Job job = *(const Job*)data;
    const int team_size = job.runtime->team_size();
    for (int64_t i = job.runtime->thread_number(); i < job.count; i += team_size) {
        job.task(job.state, i);
    }
}

/* OpenMP stops and starts threads whenever a team changes size, so a few tasks get PyTorch's whole
 * team too. Only a caller who has asked for more threads gets a larger one. */
CONVOPS_MODULE_EXPORT void convops_torch_parallel_for(void* user, int64_t count,
                                                      convops_task_fn task, void* state) {
    const Runtime* runtime = user;
    int64_t threads = runtime->default_team_size();
    if (count > threads) {
        const int64_t processors = runtime->processors();
        if (processors > threads) threads = count < processors ? count : processors;
    }
    Job job = {runtime, count, task, state};
    runtime->parallel(run_share, &job, (unsigned)threads, 0);
}
