// Runs a plan's tasks. Results are bit-identical however the pool schedules them.
#pragma once

#include "core/runtime/task_deal.hpp"
#include "cpu/schedule/partition.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

// Workers with scratch memory of their own.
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
        if (team_.workers == 1) {
            auto work = make_worker(workspace + kCacheLineBytes);
            for (int64_t task = 0; task < tasks_; ++task) work(task);
            return;
        }
        const TaskDeal deal{team_.workers, tasks_, stride_};
        deal.deal(workspace);
        parallel_for(pool, team_, [&](int64_t self) {
            deal.take(self, workspace, make_worker(workspace + self * stride_ + kCacheLineBytes));
        });
    }

private:
    Team team_;
    int64_t tasks_ = 0;
    int64_t stride_ = 0;
};

}  // namespace convops::cpu
