// The nodes that keep a model from being one graph.
#pragma once

#include "onnx/file/file_model.hpp"

namespace convops::onnx {

using Nodes = std::vector<const Node*>;

struct Obstacle {
    const Node* node;
    std::string reason;
    bool follows_another;  // it may be refused only for what is not known of an earlier obstacle
    bool has_wrong_sizes;  // it would be taken with other sizes
};

// In the order of `nodes`.
std::vector<Obstacle> find_obstacles(const FileModel& file, const Nodes& nodes);

// One sentence or a few, which name each operator once.
std::string list_obstacles(const FileModel& file, const std::vector<Obstacle>& obstacles);

// The nodes that can run all the same, on tensors whose sizes are known, and are connected to a
// convolution, a pooling or a matrix product.
Nodes nodes_around_layers(const FileModel& file, const Nodes& nodes,
                          const std::vector<Obstacle>& obstacles);

}  // namespace convops::onnx
