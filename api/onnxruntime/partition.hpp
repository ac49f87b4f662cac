// Which nodes the provider claims, and in which groups.
#pragma once

#include <string>
#include <vector>

#include "onnx/model.hpp"
#include "settings.hpp"

namespace convops::onnx {

struct LeftNode {
    const Node* node;
    std::string reason;
};

struct Partition {
    // Each is connected, in topological order, and convex: no path between two members leaves it.
    std::vector<std::vector<const Node*>> groups;
    std::vector<LeftNode> left;
};

// Claims the groups that gain, or every node that convops can run if the settings say so.
Partition partition(const Model& model, const Settings& settings);

}  // namespace convops::onnx
