#include "cpu/runtime/threads.hpp"

#include <omp.h>
#include <pthread.h>

namespace convops::cpu {

void run_shares(const ThreadPool& pool, int64_t count, ThreadPool::Task task, void* state) {
    if (pool.parallel_for) return pool.parallel_for(pool.user, count, task, state);

    // A forked child would wait for ever on the threads of its parent's pool, so they are let go
    // before each fork. Both processes start new ones when they next need them.
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

#pragma omp parallel num_threads(count)
    for (int64_t i = omp_get_thread_num(); i < count; i += omp_get_num_threads()) task(state, i);
}

}  // namespace convops::cpu
