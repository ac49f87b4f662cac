#include "core/threads/spinner.hpp"

#include <array>
#include <atomic>
#include <thread>

#include "platform/instructions.hpp"
#include "platform/threads.hpp"

namespace convops::core {
namespace {

constexpr int kTurnsPerClockReading = 64;
constexpr std::chrono::microseconds kCrowdedSpin{8};  // about the cost of a sleep and a waking
constexpr std::chrono::microseconds kSpinBeforeYield{30};
constexpr std::chrono::microseconds kLongestSpin{3000};
constexpr std::chrono::microseconds kSlowYield{500};  // less than a time slice
constexpr std::chrono::milliseconds kCrowdedSpell{100};

// For each logical processor, in ticks of the clock.
std::array<std::atomic<int64_t>, 1024> crowded_until{};

}  // namespace

bool Spinner::spin() {
    if (++turns_ % kTurnsPerClockReading != 0) {
        platform::pause_briefly();
        return true;
    }
    const Clock::time_point now = Clock::now();
    if (turns_ == kTurnsPerClockReading) start_ = now;
    if (now - start_ < kCrowdedSpin) return true;

    std::atomic<int64_t>& until =
        crowded_until[platform::current_processor() % crowded_until.size()];
    if (now.time_since_epoch().count() < until.load(std::memory_order_relaxed)) return false;
    if (now - start_ < kSpinBeforeYield) return true;
    std::this_thread::yield();
    const Clock::time_point after = Clock::now();
    if (after - now < kSlowYield) return after - start_ < kLongestSpin;
    until.store((after + kCrowdedSpell).time_since_epoch().count(), std::memory_order_relaxed);
    return false;
}

}  // namespace convops::core
