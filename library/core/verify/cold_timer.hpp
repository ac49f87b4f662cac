// Times a plan with its weights as a network leaves them. There the other layers push them out of
// the cores' own caches between two runs, while the activations were only just written.
#pragma once

#include "core/verify/test_bench.hpp"

namespace convops::core {

// On the CPU, each run takes the next of a ring of copies of the weights, which together are twice
// the size of the threads' L2 caches.
class ColdTimer {
public:
    ColdTimer(const Device& device, const Problem& problem, TestBench::Entry entry,
              int64_t threads);

    // Seconds for each of `repeats` runs in a row.
    double time(int64_t repeats);

private:
    const Device& device_;
    TestBench::Entry entry_;
    Range span_;  // of the weights that a run reads, around their first element
    int64_t stride_bytes_;
    int64_t copies_;
    GuardedBuffer ring_;  // empty if the entry's own weights are the one copy
    int64_t next_ = 0;
};

}  // namespace convops::core
