// Runs a plan's tasks. Results are bit-identical however the pool schedules them.
#pragma once

#include <atomic>
#include <new>

#include "cpu/schedule/partition.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

// Workers with scratch memory of their own. Each starts on its own run of tasks, which keeps its
// cache warm from call to call, and then helps with what the others have left.
class TaskScheduler {
public:
    TaskScheduler() = default;

    TaskScheduler(Team team, int64_t tasks, const Scratch& scratch)
        : team_(team.size, std::min(team.workers, tasks)),
          tasks_(tasks),
          stride_(kCacheLineBytes + scratch.bytes()) {}

    TaskScheduler(const Partition& partition, const Scratch& scratch)
        : TaskScheduler(partition.team(), partition.tasks(), scratch) {}

    int64_t workspace_bytes() const { return team_.workers * stride_; }

    // Each worker calls make_worker(scratch) once, and what that returns with each task number.
    template <class MakeWorker>
    void run(const ThreadPool& pool, std::byte* workspace, MakeWorker make_worker) const {
        using Counter = std::atomic<int64_t>;
        if (team_.workers == 1) {
            auto work = make_worker(workspace + kCacheLineBytes);
            for (int64_t task = 0; task < tasks_; ++task) work(task);
            return;
        }
        for (int64_t i = 0; i < team_.workers; ++i) {
            new (workspace + i * stride_) Counter(even_share(tasks_, team_.workers, i).begin);
        }
        parallel_for(pool, team_, [&](int64_t self) {
            auto work = make_worker(workspace + self * stride_ + kCacheLineBytes);
            for (int64_t turn = 0; turn < std::min(team_.workers, kMaxHelped + 1); ++turn) {
                const int64_t owner = (self + turn) % team_.workers;
                const int64_t end = even_share(tasks_, team_.workers, owner).end;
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

    Team team_;
    int64_t tasks_ = 0;
    int64_t stride_ = 0;
};

}  // namespace convops::cpu
