// Other libraries, set up to run a workload's problem on the same data.
#pragma once

#include <functional>

#include "workload.hpp"

namespace profiler {

// One way for a peer to run a problem. It writes outputs of its own.
struct Rival {
    std::string description;
    std::function<void()> run;
    // After both have run: the largest difference from the workload's outputs, over their largest
    // magnitude.
    std::function<double()> difference;
};

// The peer cannot express the problem.
class NotComparable : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Peer {
    std::string name;  // with its version
    std::function<std::vector<Rival>(const Job&, const Workload&)> rivals;
};

Peer open_onednn(int64_t threads, bool packed_weights);

}  // namespace profiler
