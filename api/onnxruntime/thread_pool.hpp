// Running on the thread pool of an ONNX Runtime session, and finding out its size.
#pragma once

#include <convops/convops.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <set>
#include <thread>

struct OrtKernelContext;

namespace convops::onnx {

// While one lives, what this thread plans or runs in a session's context uses the pool of the
// kernel that it is computing. That pool's threads spin, and the library's would fight them.
class BorrowedPool {
public:
    explicit BorrowedPool(OrtKernelContext* kernel);
    BorrowedPool(const BorrowedPool&) = delete;
    BorrowedPool& operator=(const BorrowedPool&) = delete;
    ~BorrowedPool();

    // Wakes sleeping threads without waiting for them. They then spin, ready for work.
    static void wake(int64_t threads);

    // A context's parallel_for. With no pool borrowed, it runs the tasks one by one.
    static void parallel_for(void* user, int64_t count, convops_task_fn task, void* state);
};

// ONNX Runtime does not tell a provider the size of its pool. A roll call finds it: every task
// waits for the others, and the threads that turn up are counted. A busy thread misses the call, so
// it is repeated at ever longer intervals, until there is a thread for each processor.
class PoolSize {
public:
    // At 0, the threads are counted.
    explicit PoolSize(int64_t stated);

    // The caller must hold a BorrowedPool.
    int64_t get();

private:
    using Clock = std::chrono::steady_clock;

    void count_again();
    void call_roll(Clock::duration patience);

    std::atomic<int64_t> size_;
    std::atomic<Clock::time_point> next_count_;

    std::mutex mutex_;  // guards the rest
    Clock::time_point first_count_;
    bool was_busy_ = false;              // at the first count
    std::set<std::thread::id> workers_;  // that have answered, apart from the callers
};

}  // namespace convops::onnx
