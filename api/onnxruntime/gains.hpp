// Which of the nodes and groups that convops can run are worth claiming.
#pragma once

#include "partition.hpp"

namespace convops::onnx {

// Why ONNX Runtime would run this node faster, or null.
const char* host_advantage(const Node& node, const Settings& settings);

bool has_convolution(const Model& model);

// Without a convolution there is seldom much to win, and ONNX Runtime's own fusions to lose.
bool gains(const std::vector<const Node*>& group, bool model_convolves);

// Leaves the groups with the least work, where there are so many that loading would be slow.
void limit_groups(Partition& parts);

}  // namespace convops::onnx
