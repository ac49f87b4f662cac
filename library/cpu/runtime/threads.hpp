// Running tasks on OpenMP or on the caller's pool. A task's result never depends on who runs it.
#pragma once

#include <atomic>
#include <cstddef>
#include <new>

#include "core/runtime/device.hpp"
#include "cpu/kernels/args/contract.hpp"

namespace convops::cpu {

inline constexpr int64_t kCacheLine = 64;

// The first `workers` of a team's threads get work. The rest only attend: OpenMP stops and starts
// threads whenever a team changes size, so every layer of a model keeps the same one.
struct Team {
    Team(int64_t threads = 1) : size(threads), workers(threads) {}
    Team(int64_t threads, int64_t working) : size(threads), workers(std::min(threads, working)) {}

    int64_t size;
    int64_t workers;
};

void run_shares(const ThreadPool& pool, Team team, ThreadPool::Task task, void* state);

// Calls body(i) for each worker i, in parallel. One alone runs on the calling thread.
template <class Body>
void parallel_for(const ThreadPool& pool, Team team, Body body) {
    if (team.workers == 1) return body(0);
    run_shares(pool, team, [](void* state, int64_t i) { (*static_cast<Body*>(state))(i); }, &body);
}

// Calls body(i) for each i in [0, items), which the workers share out evenly.
template <class Body>
void parallel_items(const ThreadPool& pool, Team team, int64_t items, Body body) {
    parallel_for(pool, team, [&](int64_t worker) {
        const Range share = even_share(items, team.workers, worker);
        for (int64_t i = share.begin; i < share.end; ++i) body(i);
    });
}

// Lays arrays out in a worker's scratch memory, each on cache lines of its own.
class Scratch {
public:
    template <class T>
    struct Array {
        int64_t offset = 0;

        T* in(std::byte* scratch) const { return reinterpret_cast<T*>(scratch + offset); }
    };

    template <class T>
    Array<T> reserve(int64_t count) {
        const Array<T> array{bytes_};
        bytes_ += round_up(count * static_cast<int64_t>(sizeof(T)), kCacheLine);
        return array;
    }

    int64_t bytes() const { return bytes_; }

private:
    int64_t bytes_ = 0;
};

// Workers with scratch memory of their own. Each starts on its own run of tasks, which keeps its
// cache warm from call to call, and then helps with what the others have left.
class TaskScheduler {
public:
    TaskScheduler() = default;

    TaskScheduler(int64_t workers, int64_t tasks, const Scratch& scratch)
        : workers_(std::min(workers, tasks)),
          tasks_(tasks),
          stride_(kCacheLine + scratch.bytes()) {}

    int64_t workers() const { return workers_; }
    int64_t tasks() const { return tasks_; }
    int64_t workspace_bytes() const { return workers_ * stride_; }

    // Each worker calls make_worker(scratch) once, and what that returns with each task number.
    template <class MakeWorker>
    void run(const ThreadPool& pool, std::byte* workspace, MakeWorker make_worker) const {
        using Counter = std::atomic<int64_t>;
        if (workers_ == 1) {
            auto work = make_worker(workspace + kCacheLine);
            for (int64_t task = 0; task < tasks_; ++task) work(task);
            return;
        }
        for (int64_t i = 0; i < workers_; ++i) {
            new (workspace + i * stride_) Counter(even_share(tasks_, workers_, i).begin);
        }
        parallel_for(pool, workers_, [&](int64_t self) {
            auto work = make_worker(workspace + self * stride_ + kCacheLine);
            for (int64_t turn = 0; turn < std::min(workers_, kMaxHelped + 1); ++turn) {
                const int64_t owner = (self + turn) % workers_;
                const int64_t end = even_share(tasks_, workers_, owner).end;
                auto& next = *std::launder(reinterpret_cast<Counter*>(workspace + owner * stride_));
                while (next.load(std::memory_order_relaxed) < end) {
                    const int64_t task = next.fetch_add(1, std::memory_order_relaxed);
                    if (task < end) work(task);
                }
            }
        });
    }

private:
    static constexpr int64_t kMaxHelped = 7;  // each look at another's counter is a cache miss

    int64_t workers_ = 1;
    int64_t tasks_ = 0;
    int64_t stride_ = 0;
};

}  // namespace convops::cpu
