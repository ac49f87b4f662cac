// How bench takes a time. Both sides of a race go by the same clock.
#pragma once

#include <functional>

#include "cli/settings.hpp"

namespace profiler {

// Queues one run on a stream. `set` says which of the workload's sets of buffers to use.
using Run = std::function<void(void* stream, int64_t set)>;

// Each call takes a sample, and returns the seconds of one run.
using Sampler = std::function<double()>;

using Samples = std::vector<double>;

// The sample that this share of them lie below: 0.5 is the median.
double quantile(Samples samples, double share);

// A sample repeats the run for about this long.
inline constexpr double kSampleSeconds = 2e-3;

struct Clock {
    std::string method;          // for the reader; empty where nothing needs saying
    int64_t rotation_bytes = 0;  // the sets of buffers should add up to this, to outgrow a cache
    std::function<Sampler(const Run& run, int64_t sets)> prepare;
};

// The best that this build has for the context's device.
Clock open_clock(const convops::Context& context);

// Replays a graph of many runs: many small layers take less time than a launch does.
Clock open_replay_clock(const convops::Context& context);

}  // namespace profiler
