// Whether a group is worth claiming: a rough model of its time with and without convops.
#pragma once

#include <vector>

#include "onnx/model.hpp"
#include "settings.hpp"

namespace convops::onnx {

// Of one run, on one core.
struct GroupCycles {
    double stock = 0;    // in ONNX Runtime, with its own fusions
    double claimed = 0;  // in convops, with the call and the tensors at the group's edges

    double saved() const { return stock - claimed; }
    // By more than the estimate's error.
    bool gains() const;
};

// `is_decoder` says that the model runs on one token at a time.
GroupCycles estimate_cycles(const std::vector<const Node*>& group, const Settings& settings,
                            bool is_decoder);

// Whether ONNX Runtime has no kernel for this node, so that the model loads only if it is claimed.
bool is_missing_from_host(const Node& node);

// Why ONNX Runtime would run this node better in any group, or null.
const char* host_advantage(const Node& node);

}  // namespace convops::onnx
