// Some nodes of a model, as a convops graph.
#pragma once

#include <string>
#include <vector>

#include "onnx/translation.hpp"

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

// The widest type of the floats that the nodes compute with. A Cast reads any, and constants are
// converted.
int32_t float_dtype(const std::vector<const Node*>& nodes);

// It points into its model.
struct Subgraph {
    // `nodes` are in topological order. Throws a Refusal if one has no translation.
    Subgraph(const Model& model, const std::vector<const Node*>& nodes,
             std::vector<std::string> outputs);

    GraphText text;
    std::vector<const Tensor*> constants;
};

}  // namespace convops::onnx
