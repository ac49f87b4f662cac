// Lets a group see that the run which it is part of has been told to terminate.
#pragma once

#include <convops/convops.h>

#include <mutex>
#include <thread>
#include <vector>

struct OrtRunOptions;

namespace convops::onnx {

// The calls of Run that a session is serving.
class ActiveRuns {
public:
    // ONNX Runtime calls both on the thread that called Run.
    void add(const OrtRunOptions* options);
    void remove(const OrtRunOptions* options);

    // Options under which a graph is cancelled once this thread's run is terminated.
    convops_run_options cancelling_options();

private:
    struct Run {
        std::thread::id caller;
        const OrtRunOptions* options;

        bool operator==(const Run&) const = default;
    };

    const OrtRunOptions* current();

    std::mutex mutex_;
    std::vector<Run> runs_;
};

}  // namespace convops::onnx
