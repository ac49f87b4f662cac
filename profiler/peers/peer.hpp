// Other libraries, set up to run a workload's problem on the same data.
#pragma once

#include "timing/clock.hpp"
#include "timing/workload.hpp"

namespace profiler {

// One way for a peer to run a problem.
struct PeerKernel {
    std::string description;
    Run run;
    // Once the workload has run: the largest difference between the two sides' outputs, over their
    // largest magnitude.
    std::function<double()> difference;
};

// The peer cannot express the problem.
class NotComparable : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Peer {
    std::string name;  // with its version
    std::function<std::vector<PeerKernel>(const LayerCase&, const Workload&)> kernels;
    bool may_use_tf32 = false;
};

// The peer that --against names, if it names one.
std::optional<Peer> open_peer(const Settings& settings, const convops::Context& context);

// The thread pool of that peer, or null. Both sides of a race run on it, since the threads of one
// pool would still be spinning in the other's turn.
convops_parallel_for_fn pool_of_peer(const Settings& settings);

// Throws NotComparable for an operation or a dtype that is mapped to no peer.
void check_mapped(const LayerCase& layer);

// Rewrites a pooling problem's adaptive windows and ceil_mode as a kernel, a stride and padding.
void make_windows_plain(Json& problem);

Peer open_onednn(bool packed_weights);
void onednn_parallel_for(void* user, int64_t count, convops_task_fn task, void* state);

// On the current CUDA device.
Peer open_cudnn(bool allow_tf32);

}  // namespace profiler
