// libgomp ends the process if it cannot start a thread, takes stack for each thread that it starts,
// and leaves a forked child waiting for threads that are gone. This file keeps clear of all three.
#include "cpu/runtime/threads.hpp"

#include <omp.h>
#include <pthread.h>

namespace convops::cpu {
namespace {

constexpr int64_t kThreadsStartedAtOnce = 64;  // libgomp takes about 150 bytes of stack for each

// Each calling thread has an OpenMP pool of its own.
struct PoolSize {
    int64_t asked = 1;
    int64_t started = 1;
};

thread_local PoolSize pool_size;

// Lets the pool go before each fork, whoever started it. Both processes then start new threads.
[[gnu::constructor]] void release_pool_at_fork() {
    const auto release = [] {
        omp_pause_resource_all(omp_pause_soft);
        pool_size = {};
    };
    pthread_atfork(release, nullptr, nullptr);
}

// Starts `count` threads to see whether the limits on memory and processes allow them. Each keeps
// its stack until it is joined, and stays alive until the gate opens.
bool can_start_threads(int64_t count) {
    std::array<pthread_t, 2 * kThreadsStartedAtOnce> threads{};
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    const auto pass = [](void* mutex) -> void* {
        pthread_mutex_lock(static_cast<pthread_mutex_t*>(mutex));
        pthread_mutex_unlock(static_cast<pthread_mutex_t*>(mutex));
        return nullptr;
    };
    pthread_mutex_lock(&gate);
    int64_t started = 0;
    while (started < count && pthread_create(&threads[started], nullptr, pass, &gate) == 0) {
        ++started;
    }
    pthread_mutex_unlock(&gate);
    for (int64_t i = 0; i < started; ++i) pthread_join(threads[i], nullptr);
    return started == count;
}

// Grows the pool a step at a time, and only while as many threads again would fit, which leaves the
// host room. More threads than processors gain nothing, unless the host has asked for them.
void grow_pool(int64_t asked) {
    const int64_t useful = std::max(omp_get_num_procs(), omp_get_max_threads());
    const int64_t wanted = std::min({asked, useful, int64_t{omp_get_thread_limit()}});
    for (int64_t step = kThreadsStartedAtOnce; step > 0 && pool_size.started < wanted;) {
        step = std::min(step, wanted - pool_size.started);
        if (!can_start_threads(2 * step)) {
            step /= 2;
            continue;
        }
        pool_size.started += step;
#pragma omp parallel num_threads(pool_size.started)
        asm volatile("");  // an empty region would be optimised away
    }
    pool_size.asked = asked;
}

}  // namespace

void run_shares(const ThreadPool& pool, Team team, ThreadPool::Task task, void* state) {
    if (pool.parallel_for) return pool.parallel_for(pool.user, team.workers, task, state);
    if (team.size > pool_size.asked) grow_pool(team.size);
#pragma omp parallel num_threads(std::min(team.size, pool_size.started))
    for (int64_t i = omp_get_thread_num(); i < team.workers; i += omp_get_num_threads()) {
        task(state, i);
    }
}

}  // namespace convops::cpu
