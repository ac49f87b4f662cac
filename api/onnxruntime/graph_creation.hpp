// Hands a subgraph to the library.
#pragma once

#include <convops/convops.hpp>

#include "onnx/subgraph.hpp"

namespace convops::onnx {

// Throws a Refusal with the library's reason, if it does not take the graph.
void check_graph(const Subgraph& subgraph);

Graph create_graph(const Subgraph& subgraph, int32_t compute_dtype);

}  // namespace convops::onnx
