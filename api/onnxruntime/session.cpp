#include "session.hpp"

#include <chrono>
#include <condition_variable>
#include <set>
#include <thread>

#include "ort.hpp"

namespace convops::onnx {
namespace {

// Long enough for a sleeping thread to wake on a busy machine.
constexpr std::chrono::milliseconds kRollCallTime{20};

thread_local OrtKernelContext* borrowed_kernel = nullptr;

void parallel_for(void* /*user*/, int64_t count, convops_task_fn task, void* state) {
    if (!borrowed_kernel) {
        for (int64_t i = 0; i < count; ++i) task(state, i);
        return;
    }
    struct Job {
        convops_task_fn task;
        void* state;
    } job{task, state};
    const auto run_task = [](void* user, size_t index) {
        const Job& shared = *static_cast<const Job*>(user);
        shared.task(shared.state, static_cast<int64_t>(index));
    };
    constexpr size_t kNoBatches = 0;
    Ort::KernelContext(borrowed_kernel).ParallelFor(run_task, count, kNoBatches, &job);
}

// ONNX Runtime does not tell a provider the size of its pool. So each task waits for the others,
// and the threads that turn up are counted, as far as `most`.
int64_t count_pool_threads(int64_t most) {
    struct RollCall {
        int64_t most;
        std::chrono::steady_clock::time_point deadline;
        std::mutex mutex;
        std::condition_variable arrival;
        std::set<std::thread::id> present;
    } roll_call{.most = most, .deadline = std::chrono::steady_clock::now() + kRollCallTime};

    const auto answer = [](void* state, int64_t /*index*/) {
        RollCall& call = *static_cast<RollCall*>(state);
        std::unique_lock lock(call.mutex);
        call.present.insert(std::this_thread::get_id());
        call.arrival.notify_all();
        call.arrival.wait_until(lock, call.deadline,
                                [&] { return std::ssize(call.present) == call.most; });
    };
    parallel_for(nullptr, most, answer, &roll_call);
    return std::ssize(roll_call.present);
}

Context make_context() {
    auto desc = make<convops_context_desc>();
    desc.parallel_for = parallel_for;
    return Context(desc);
}

}  // namespace

BorrowedPool::BorrowedPool(OrtKernelContext* kernel) { borrowed_kernel = kernel; }

BorrowedPool::~BorrowedPool() { borrowed_kernel = nullptr; }

Session::Session(Settings settings) : settings_(std::move(settings)), context_(make_context()) {}

int64_t Session::threads() {
    std::call_once(threads_counted_, [this] {
        if (settings_.threads == 0) settings_.threads = count_pool_threads(context_.info().threads);
    });
    return settings_.threads;
}

std::optional<Memory> Session::take_idle_workspace() {
    const std::lock_guard lock(mutex_);
    if (idle_workspaces_.empty()) return {};
    Memory workspace = std::move(idle_workspaces_.back());
    idle_workspaces_.pop_back();
    return workspace;
}

Memory Session::take_workspace(int64_t bytes) {
    // One that is too small is freed before the larger one is made.
    if (std::optional<Memory> idle = take_idle_workspace(); idle && idle->bytes() >= bytes) {
        return std::move(*idle);
    }
    return {context_, bytes};
}

void Session::return_workspace(Memory workspace) {
    const std::lock_guard lock(mutex_);
    idle_workspaces_.push_back(std::move(workspace));
}

}  // namespace convops::onnx
