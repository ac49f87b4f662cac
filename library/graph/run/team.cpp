#include "graph/run/team.hpp"

#include <memory>
#include <thread>

namespace convops::graph {
namespace {

// Some tens of microseconds. After that, the thread that is waited for may need this processor.
constexpr int kSpinsBeforeYielding = 1000;

template <class Condition>
void wait_until(Condition holds) {
    for (int spins = 0; !holds();) {
        if (spins == kSpinsBeforeYielding) {
            std::this_thread::yield();
            continue;
        }
        ++spins;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("isb");
#endif
    }
}

}  // namespace

GraphTeam::GraphTeam(std::byte* memory, int64_t size)
    : seats_(reinterpret_cast<Seat*>(memory), size) {
    std::uninitialized_default_construct(seats_.begin(), seats_.end());
}

void GraphTeam::run(const Device& device, const ThreadPool& pool, Work work, void* state) {
    work_ = work;
    work_state_ = state;
    device.run_tasks(
        pool, std::ssize(seats_),
        [](void* team, int64_t) { static_cast<GraphTeam*>(team)->join(); }, this);
}

void GraphTeam::join() {
    const int64_t seat = arrivals_.fetch_add(1, std::memory_order_relaxed);
    if (seat == 0) {
        const auto parallel_for = [](void* team, int64_t count, ThreadPool::Task task,
                                     void* state) {
            static_cast<GraphTeam*>(team)->share_out(count, task, state);
        };
        work_(work_state_, {parallel_for, this});
        for (Seat& helper : seats_) {
            helper.state.store(State::kDismissed, std::memory_order_relaxed);
        }
        return;
    }
    const std::atomic<State>& state = seats_[seat].state;
    while (state.load(std::memory_order_relaxed) != State::kDismissed) {
        take_share(seat);
        wait_until([&] {
            const State now = state.load(std::memory_order_relaxed);
            return now == State::kPosted || now == State::kDismissed;
        });
    }
}

void GraphTeam::share_out(int64_t count, ThreadPool::Task task, void* state) {
    const int64_t used = std::min(count, std::ssize(seats_));
    for (int64_t i = 1; i < used; ++i) {
        Seat& seat = seats_[i];
        seat.task = task;
        seat.task_state = state;
        seat.count = count;
        seat.state.store(State::kPosted, std::memory_order_release);
    }
    run_share(0, count, task, state);
    for (int64_t i = 1; i < used; ++i) take_share(i);
    for (int64_t i = 1; i < used; ++i) {
        wait_until([&] { return seats_[i].state.load(std::memory_order_acquire) == State::kIdle; });
    }
}

void GraphTeam::run_share(int64_t seat, int64_t count, ThreadPool::Task task, void* state) const {
    for (int64_t i = seat; i < count; i += std::ssize(seats_)) task(state, i);
}

// Runs what is posted at the seat, unless another thread has taken it.
void GraphTeam::take_share(int64_t seat) {
    Seat& post = seats_[seat];
    State expected = State::kPosted;
    if (!post.state.compare_exchange_strong(expected, State::kTaken, std::memory_order_acquire)) {
        return;
    }
    run_share(seat, post.count, post.task, post.task_state);
    post.state.store(State::kIdle, std::memory_order_release);
}

}  // namespace convops::graph
