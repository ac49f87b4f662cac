// Some nodes of a model, as a convops graph.
#pragma once

#include <convops/convops.hpp>
#include <string>
#include <vector>

#include "translation.hpp"

namespace convops::onnx {

struct GraphInput {
    std::string name;
    Integers shape;
    int32_t dtype;
};

// What a graph's JSON says.
struct GraphText {
    int32_t dtype = CONVOPS_F32;  // of its floats
    std::vector<GraphInput> inputs;
    std::vector<GraphNode> nodes;
    std::vector<std::string> outputs;

    std::string json() const;
};

// It points into its model.
struct Subgraph {
    // `nodes` are in topological order. Throws a Refusal if one has no translation.
    Subgraph(const Model& model, const std::vector<const Node*>& nodes,
             std::vector<std::string> outputs);

    // Throws a Refusal with the library's reason, if it does not take the graph.
    void check() const;

    Graph create(int32_t compute_dtype) const;

    GraphText text;
    std::vector<const Tensor*> constants;
};

}  // namespace convops::onnx
