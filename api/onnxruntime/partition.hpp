// Which nodes the provider claims, and in which groups.
#pragma once

#include <string>
#include <vector>

#include "model.hpp"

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

// Claims the groups that gain, or with `claim_all` every node that convops can run.
Partition partition(const Model& model, bool claim_all);

}  // namespace convops::onnx
