// What the groups of one session share: a context, the session's threads, and workspaces.
#pragma once

#include <atomic>
#include <convops/convops.hpp>
#include <mutex>
#include <optional>
#include <vector>

#include "active_runs.hpp"
#include "settings.hpp"
#include "thread_pool.hpp"

namespace convops::onnx {

class Session {
public:
    explicit Session(Settings settings);

    const Settings& settings() const { return settings_; }
    const Context& context() const { return context_; }

    // The size of the session's pool. The caller must hold a BorrowedPool.
    int64_t threads() { return pool_size_.get(); }

    ActiveRuns& active_runs() { return active_runs_; }

    // What the plans of all the groups hold.
    std::atomic<int64_t>& plan_bytes() { return plan_bytes_; }

    // Groups take turns in one workspace, which so stays in cache. Each concurrent run adds one.
    Memory take_workspace(int64_t bytes);
    void return_workspace(Memory workspace);

private:
    std::optional<Memory> take_idle_workspace();

    Settings settings_;
    Context context_;
    PoolSize pool_size_;
    ActiveRuns active_runs_;
    std::atomic<int64_t> plan_bytes_ = 0;
    std::mutex mutex_;
    std::vector<Memory> idle_workspaces_;
};

}  // namespace convops::onnx
