// A graph's desc whose path is an ONNX model.
#pragma once

#include <convops/convops.h>

#include <optional>

#include "onnx/file/model_graph.hpp"

namespace convops::onnx {

// Empty for any other desc. It fails if the desc has fields that do not apply to its kind.
std::optional<ModelRequest> model_request(const convops_graph_desc& desc);

}  // namespace convops::onnx
