// Runs a whole graph inside one call of the thread pool, to save a fork and a join for each step.
//
// The first task to start is the leader. It runs the steps, and hands share i of each to the helper
// in seat i, so that a thread stays on the same pixels. It takes back any share that no helper has
// started. So nothing waits for a task that is not running, and any pool is safe, even a serial
// one.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "core/runtime/device.hpp"

namespace convops::graph {

using namespace core;

class GraphTeam {
public:
    using Work = void (*)(void* state, const ThreadPool& team);

    static int64_t bytes_for(int64_t size) { return size * int64_t{sizeof(Seat)}; }

    // `memory` has bytes_for(size), and starts on a cache line.
    GraphTeam(std::byte* memory, int64_t size);

    // Calls work(state, a pool made of the team) on one of the threads.
    void run(const Device& device, const ThreadPool& pool, Work work, void* state);

private:
    enum class State { kIdle, kPosted, kTaken, kDismissed };

    // On a pair of cache lines, since processors fetch them in pairs.
    struct alignas(128) Seat {
        std::atomic<State> state = State::kIdle;
        ThreadPool::Task task = nullptr;
        void* task_state = nullptr;
        int64_t count = 0;
    };

    void join();
    void share_out(int64_t count, ThreadPool::Task task, void* state);
    void run_share(int64_t seat, int64_t count, ThreadPool::Task task, void* state) const;
    void take_share(int64_t seat);

    std::span<Seat> seats_;
    std::atomic<int64_t> arrivals_ = 0;
    Work work_ = nullptr;
    void* work_state_ = nullptr;
};

}  // namespace convops::graph
