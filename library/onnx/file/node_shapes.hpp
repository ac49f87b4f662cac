// The shapes of a file's tensors. The mapping's rules give most. The library gives those that
// depend on its rounding, and the file those behind an operator that neither knows.
#pragma once

#include "graph/ir/network.hpp"
#include "onnx/file/proto.hpp"
#include "onnx/subgraph.hpp"

namespace convops::onnx {

bool has_known_shape(const Tensor& tensor);
bool has_translator(const std::string& op);

graph::HostTensor without_data(const Tensor& constant);

// A node as a graph of its own. These throw a Refusal or a Failure, with the reason.
class NodeGraph {
public:
    NodeGraph(const Model& model, const Node& node);

    const GraphText& text() const { return text_; }
    graph::Network parse() const;
    void open_input_sizes();

private:
    const Model& model_;
    GraphText text_;
};

// Sets what can be known of the types and shapes of the node's outputs.
void infer_node(const Model& model, Node& node);

// A file's shapes may be stale, or be the work of ONNX's inference, which is wrong for some nodes.
// So their sizes count only until there is reason to doubt them.
class StatedShapes {
public:
    void doubt() { is_doubted_ = true; }

    // Fills in what is not known of the tensor.
    void apply(const ValueInfoProto& stated, Tensor& tensor);

private:
    bool is_doubted_ = false;
};

}  // namespace convops::onnx
