#include "timing/clock.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace profiler {
namespace {

double time_runs(const Run& run, const std::function<void()>& wait, int64_t repeats) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < repeats; ++i) run(nullptr, 0);
    wait();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return elapsed.count() / static_cast<double>(repeats);
}

// For the CPU and the emulator, and for a GPU whose runtime the profiler was built without.
Clock open_wall_clock(const convops::Context& context) {
    Clock clock;
    std::function<void()> wait = [] {};
    if (const convops_context_info info = context.info(); info.emulated != 0) {
        clock.method = "EMULATED: these are the host's times, and say nothing about a GPU";
    } else if (std::string_view(info.device) != "cpu") {
        clock.method = "by the host's clock, launches included";
        wait = [probe = convops::Memory(context, 1)] { probe.to_host<char>(); };
    }
    clock.prepare = [wait](const Run& run, int64_t) -> Sampler {
        return [wait, run] {
            const double first = time_runs(run, wait, 1);  // warms the caches
            const double repeats = std::clamp(kSampleSeconds / first, 1.0, 10000.0);
            return time_runs(run, wait, static_cast<int64_t>(repeats));
        };
    };
    return clock;
}

}  // namespace

double quantile(Samples samples, double share) {
    std::ranges::sort(samples);
    return samples[std::lround(share * static_cast<double>(samples.size() - 1))];
}

Clock open_clock(const convops::Context& context) {
#ifdef CONVOPS_REPLAY_CLOCK
    // The library may have been swapped for a build with another back end.
    const convops_context_info info = context.info();
    if (info.emulated == 0 && std::string_view(info.device).starts_with(CONVOPS_REPLAY_CLOCK)) {
        return open_replay_clock(context);
    }
#endif
    return open_wall_clock(context);
}

}  // namespace profiler
