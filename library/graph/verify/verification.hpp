// Judging a graph's plan, one tensor at a time, against its nodes in float64.
#pragma once

#include "graph/run/graph_plan.hpp"

namespace convops::graph {

// See convops_tensor_verdict.
struct TensorVerdict {
    // The values are those of the C API.
    enum class Outcome : int64_t { kAgrees = 1, kInconclusive, kWrong };

    std::string tensor;
    std::vector<std::string> nodes;
    Outcome outcome = Outcome::kAgrees;
    double difference = 0;
    double allowed = 0;
    std::string detail{};
};

// `written` is the network that `prepared` was made from, before any pass.
void verify_graph(const Context& context, const Network& prepared, Network written,
                  const GraphOptions& options,
                  const std::function<void(const TensorVerdict&)>& report);

}  // namespace convops::graph
