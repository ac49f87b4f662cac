#include "session.hpp"

namespace convops::onnx {
namespace {

Context make_context() {
    auto desc = make<convops_context_desc>();
    desc.parallel_for = BorrowedPool::parallel_for;
    return Context(desc);
}

}  // namespace

Session::Session(Settings settings)
    : settings_(std::move(settings)), context_(make_context()), pool_size_(settings_.threads) {}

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
