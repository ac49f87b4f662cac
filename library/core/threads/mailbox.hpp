// Fork and join over a tree of workers, each of which waits at a mailbox of its own.
//
// The caller is node 0, and node i has the children 4i + 1 to 4i + 4. A node posts the job to its
// children, runs its own share, and then takes back and runs any share that a child has not
// started. So nothing waits for a worker that is asleep, descheduled or missing. The last node of
// a subtree to finish tells the level above, and only the caller waits. With 128 workers, both ways
// pass through four levels, and a worker that the job does not use hears nothing.
#pragma once

#include <atomic>
#include <chrono>
#include <span>

#include "core/runtime/device.hpp"

namespace convops::core {

// It has a pair of cache lines to itself, since processors fetch them in pairs.
class alignas(128) Mailbox {
public:
    // Calls task(state, i) for each i in [0, count), in the caller's float mode. Of n nodes, node i
    // runs the tasks i, i + n, and so on. No other caller may be using those mailboxes.
    static void fork_join(std::span<Mailbox> workers, int64_t count, ThreadPool::Task task,
                          void* state);

    // Closes the children of a node, for good. Each of their workers must then do likewise.
    static void close_children(std::span<Mailbox> workers, int64_t node);

    // A worker's loop. It returns when the mailbox is closed, or after a sleep that no job ended.
    void serve(std::chrono::milliseconds longest_sleep);

    bool is_closed() const { return state_.load(std::memory_order_relaxed) == kClosed; }

    // Ends the worker's sleep, with no job.
    void wake_worker() const;

private:
    enum State : uint32_t { kEmpty, kAsleep, kPosted, kClosed };

    struct Job {
        ThreadPool::Task task = nullptr;
        void* state = nullptr;
        int64_t count = 0;
        std::span<Mailbox> workers{};
        std::atomic<uint32_t>* unfinished = nullptr;  // the caller's children
        uint32_t float_mode = 0;

        void run_share(int64_t node) const;
        void run_and_report(int64_t node) const;
    };

    void deliver(State state);
    bool claim();
    void run_claimed_job();

    // All of these lie in one cache line, which is all that a worker must fetch to start.
    std::atomic<uint32_t> state_ = kEmpty;
    std::atomic<uint32_t> unfinished_ = 0;  // of this node and its children
    Job job_{};
};

}  // namespace convops::core
