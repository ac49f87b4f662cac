// Choosing each layer's instance by its time inside a network, where the weights are cold and the
// activations lie in whichever caches the layer before left them.
#pragma once

#include "core/tuning/tuner.hpp"

namespace convops::core {

// A step of a network that is a convolution or a pooling.
struct NetworkLayer {
    int64_t step;
    std::shared_ptr<const ResolvedProblem> resolved;
    Options options;
    std::string instance;  // what it gets now
};

// Runs a planned network once, on buffers of its own, and returns the seconds that took. Unless
// `step_seconds` is null, it also writes each step's there.
using NetworkRun = std::function<double(double* step_seconds)>;

struct TunableNetwork {
    int64_t step_count;
    int64_t threads;
    std::vector<NetworkLayer> layers;
    // Plans it with these instances, by step. A step with an empty name keeps what it gets now.
    std::function<NetworkRun(const std::vector<std::string>& instances)> plan;
};

struct NetworkTuning {
    // One for each distinct problem, changed or not: a record also sways the choice for its
    // neighbours, which only a record of their own prevents. None if the timing was disturbed.
    std::vector<RecordPtr> records;
    double seconds_before = 0;
    double seconds_after = 0;
    int64_t changed_steps = 0;
    bool is_disturbed = false;
};

// A layer changes its instance only if that wins beyond the noise, and the changes stand only if
// the whole network is then faster. Nothing is stored. Fails if any instance gives a wrong result.
NetworkTuning tune_network(const Context& context, const TunableNetwork& network,
                           const TuneOptions& tune_options);

}  // namespace convops::core
