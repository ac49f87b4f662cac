// Times a plan with its weights as a network leaves them. There the other layers push them out of
// the cores' own caches between two runs, while the activations were only just written.
#pragma once

#include "core/verify/test_bench.hpp"

namespace convops::core {

// Each run takes the next of a ring of copies. On the CPU they are of the weights, and together
// twice the size of the threads' L2 caches. On a GPU they are of every operand, as in the profiler,
// and together three times the size of its last cache.
class ColdTimer {
public:
    ColdTimer(const Device& device, const Problem& problem, TestBench::Entry entry,
              int64_t threads);

    // Seconds for each of `repeats` runs in a row.
    double time(int64_t repeats);

private:
    struct Rotated {
        void* Buffers::* buffer;
        Range span;      // that a run uses, around the first element
        int64_t offset;  // of that span in each copy
    };

    void rotate(void* Buffers::* buffer, Range span);
    void fill_ring() const;

    const Device& device_;
    TestBench::Entry entry_;
    std::vector<Rotated> rotated_;
    int64_t copy_bytes_ = 0;
    int64_t copies_ = 1;
    std::shared_ptr<std::byte> ring_;  // null if the entry's own operands are the one copy
    int64_t next_ = 0;
};

}  // namespace convops::core
