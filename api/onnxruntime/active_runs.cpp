#include "active_runs.hpp"

#include <algorithm>
#include <convops/convops.hpp>
#include <optional>

#include "ort.hpp"

namespace convops::onnx {
namespace {

// Run options hold two log levels, a string and a map besides the flag, so they are larger.
constexpr size_t kSearchedBytes = 64;

// Another thread sets the flag, with no lock.
unsigned char byte_at(const void* object, size_t offset) {
    return __atomic_load_n(static_cast<const unsigned char*>(object) + offset, __ATOMIC_RELAXED);
}

// ONNX Runtime's API can set and clear the flag, but not read it. So this finds the byte of the
// options that follows those two calls.
std::optional<size_t> find_terminate_flag() {
    Ort::RunOptions options;
    const OrtRunOptions* object = options;
    for (size_t offset = 0; offset < kSearchedBytes; ++offset) {
        options.SetTerminate();
        const bool rose = byte_at(object, offset) == 1;
        options.UnsetTerminate();
        if (rose && byte_at(object, offset) == 0) return offset;
    }
    return {};
}

std::optional<size_t> terminate_flag_offset() {
    static const std::optional<size_t> offset = find_terminate_flag();
    return offset;
}

int32_t is_terminated(void* run_options, int64_t /*done*/, int64_t /*total*/,
                      const char* /*instance*/) {
    return byte_at(run_options, *terminate_flag_offset());
}

}  // namespace

void ActiveRuns::add(const OrtRunOptions* options) {
    const std::lock_guard lock(mutex_);
    runs_.push_back({std::this_thread::get_id(), options});
}

void ActiveRuns::remove(const OrtRunOptions* options) {
    const std::lock_guard lock(mutex_);
    std::erase(runs_, Run{std::this_thread::get_id(), options});
}

// In the parallel execution mode, another thread than the caller computes. It then knows its run
// only if there is just one.
const OrtRunOptions* ActiveRuns::current() {
    const std::lock_guard lock(mutex_);
    if (runs_.size() == 1) return runs_.front().options;
    const auto own = std::ranges::find(runs_, std::this_thread::get_id(), &Run::caller);
    return own == runs_.end() ? nullptr : own->options;
}

convops_run_options ActiveRuns::cancelling_options() {
    auto options = make<convops_run_options>();
    const OrtRunOptions* run = current();
    if (run && terminate_flag_offset()) {
        options.progress = is_terminated;
        options.progress_user = const_cast<OrtRunOptions*>(run);
    }
    return options;
}

}  // namespace convops::onnx
