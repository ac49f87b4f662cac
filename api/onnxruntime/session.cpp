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
    std::optional<Memory> idle = take_idle_workspace();
    const int64_t held = idle ? idle->bytes() : 0;
    if (idle && held >= bytes) return std::move(*idle);
    // Each new one faults all its pages in again, so it at least doubles. The pages that no plan
    // touches cost no memory.
    idle.reset();
    try {
        return {context_, std::max(bytes, 2 * held)};
    } catch (const Error&) {
        return {context_, bytes};
    }
}

void Session::return_workspace(Memory workspace) {
    const std::lock_guard lock(mutex_);
    idle_workspaces_.push_back(std::move(workspace));
}

}  // namespace convops::onnx
