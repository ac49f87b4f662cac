#include "core/tuning/disturbance.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

namespace convops::core {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double kWakeUpSeconds = 1e-4;  // what even an idle core may take to start a thread
constexpr double kMaxWaitShare = 0.1;    // of a measurement
constexpr int kMinAttempts = 3;
constexpr Seconds kPatience{1.0};
constexpr std::chrono::milliseconds kPause{2};  // after it, a thread starts on a fresh time slice

// By thread: the seconds that it has been ready to run without a core, less the wake-ups.
using Waits = std::map<std::string, double>;

// Linux gives the nanoseconds on a core, the nanoseconds waiting for one, and the number of turns.
void add_wait(const std::string& thread_folder, Waits& waits) {
    double running = 0;
    double waiting = 0;
    double turns = 0;
    if (std::ifstream(thread_folder + "/schedstat") >> running >> waiting >> turns) {
        waits[thread_folder] = waiting * 1e-9 - turns * kWakeUpSeconds;
    }
}

Waits read_waits(bool of_all_threads) {
    Waits waits;
    if (!of_all_threads) {
        add_wait("/proc/thread-self", waits);
        return waits;
    }
    std::error_code no_procfs;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", no_procfs)) {
        add_wait(thread.path(), waits);
    }
    return waits;
}

bool runs_undisturbed(const std::function<void()>& measure, bool has_team) {
    Waits before = read_waits(has_team);
    const Clock::time_point start = Clock::now();
    measure();
    const double allowed = kMaxWaitShare * Seconds(Clock::now() - start).count();
    return std::ranges::all_of(read_waits(has_team), [&](const auto& thread) {
        return thread.second - before[thread.first] <= allowed;
    });
}

bool trusts_timings() {
    const char* setting = std::getenv("CONVOPS_TRUST_TIMINGS");
    return setting && *setting != '\0' && std::string_view(setting) != "0";
}

}  // namespace

DisturbanceFilter::DisturbanceFilter(const Context& context, int64_t threads)
    : log_(context.log),
      is_watching_(context.device->is_cpu() && threads <= context.device->info().threads &&
                   !trusts_timings()),
      has_team_(threads > 1) {}

void DisturbanceFilter::repeat_until_quiet(const std::function<void()>& warm_up,
                                           const std::function<void()>& measure) {
    const Clock::time_point start = Clock::now();
    for (int attempt = 1;; ++attempt) {
        warm_up();
        if (!is_watching_ || has_given_up_) return measure();
        if (runs_undisturbed(measure, has_team_)) return;
        has_given_up_ = attempt >= kMinAttempts && Clock::now() - start > kPatience;
        if (has_given_up_) break;
        std::this_thread::sleep_for(kPause);
    }
    if (log_) log_(std::string("convops: warning: ") + kDisturbed);
}

}  // namespace convops::core
