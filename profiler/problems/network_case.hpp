// The graph files and ONNX models that a command works on, each under every combination of the
// overrides.
#pragma once

#include "problems/graph_source.hpp"

namespace profiler {

struct NetworkCase {
    std::string name;  // the file's stem, and what tells this part of a sweep from the others
    GraphSource source;
    std::string dtype;  // between the nodes
    std::string layout;
    std::vector<NetworkTensor> tensors;
    convops_plan_options options;

    int32_t dtype_number() const;

    // Reads the file and its constants.
    convops::Graph load(bool unfused = false) const;

    // Calls `use` with options that are valid during the call.
    void with_plan_options(const std::function<void(const convops_graph_plan_options&)>& use) const;

    convops::GraphPlan plan(const convops::Context& context, const convops::Graph& graph) const;

    // The keys that say which network a row is about, as LayerCase::heading does.
    Json heading(int64_t input_count) const;
};

// Whether the sources are graph files. Throws BadInput if only some are.
bool has_networks(const Settings& settings);

// This shard's share, less those that `reject` is told of because they cannot be planned.
std::vector<NetworkCase> load_networks(const Settings& settings, const convops::Context& context);

// The convolutions and poolings among the networks' steps.
std::vector<LayerCase> load_network_layers(const Settings& settings);

// Of its first node, with the number of those fused to it: "conv1 +2".
std::string step_name(const convops_step_info& step);

}  // namespace profiler
