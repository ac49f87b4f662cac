// What the groups of one session share: a context, the session's threads, and workspaces.
#pragma once

#include <convops/convops.hpp>
#include <mutex>
#include <optional>
#include <vector>

#include "settings.hpp"

struct OrtKernelContext;

namespace convops::onnx {

// While one lives, what this thread plans or runs in a session's context uses the pool of the
// kernel that it is computing. That pool's threads spin, and OpenMP's would fight them.
class BorrowedPool {
public:
    explicit BorrowedPool(OrtKernelContext* kernel);
    BorrowedPool(const BorrowedPool&) = delete;
    BorrowedPool& operator=(const BorrowedPool&) = delete;
    ~BorrowedPool();
};

class Session {
public:
    explicit Session(Settings settings);

    const Settings& settings() const { return settings_; }
    const Context& context() const { return context_; }

    // The size of the session's pool. The caller must hold a BorrowedPool.
    int64_t threads();

    // Groups take turns in one workspace, which so stays in cache. Each concurrent run adds one.
    Memory take_workspace(int64_t bytes);
    void return_workspace(Memory workspace);

private:
    std::optional<Memory> take_idle_workspace();

    Settings settings_;
    Context context_;
    std::once_flag threads_counted_;
    std::mutex mutex_;
    std::vector<Memory> idle_workspaces_;
};

}  // namespace convops::onnx
