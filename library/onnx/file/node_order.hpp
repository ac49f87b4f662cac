// An order in which a graph's nodes can run. Not every file has them in one.
#pragma once

#include <functional>

#include "onnx/file/proto.hpp"

namespace convops::onnx {

// The file's own order, as far as it is one. `visit` is called for each name that is looked at, in
// the nodes' subgraphs too. It fails if the nodes make a cycle.
std::vector<const NodeProto*> order_nodes(const GraphProto& graph,
                                          const std::function<void(std::string_view)>& visit);

}  // namespace convops::onnx
