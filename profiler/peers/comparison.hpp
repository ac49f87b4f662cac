// Comparing a peer's outputs with ours.
#pragma once

#include "peers/peer.hpp"

namespace profiler {

struct Disagreement {
    bool is_peer_to_blame;  // and the library is right
    std::string explanation;
};

// Runs both sides on the workload. Where their outputs differ, each is checked against the
// reference.
std::optional<Disagreement> compare_outputs(const LayerCase& layer, const Workload& workload,
                                            const Peer& peer, const PeerKernel& kernel);

}  // namespace profiler
