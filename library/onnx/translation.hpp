// What an operator's translator works with: one ONNX node in, nodes of a convops graph out.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "onnx/node_reader.hpp"

namespace convops::onnx {

// A node of a graph's JSON. An input is the name of a tensor, a number, a list of
// numbers, or null.
struct GraphNode {
    std::string name;
    std::string op;
    std::vector<Attribute> inputs;
    std::vector<std::string> outputs;
    Attributes keys;
};

using NodeSet = std::set<const Node*>;

class Translation : public NodeReader {
public:
    Translation(const Node& node, const NodeSet& members) : NodeReader(node), members_(members) {}

    // The name of an input, or null where it is left out.
    Attribute operand(size_t index) const;

    // The node that makes `tensor`, if it is an `op` and will be in the same graph.
    const Node* producer(const Tensor& tensor, std::string_view op) const;

    // Adds a node and returns the name of its result. The last one writes the ONNX node's outputs.
    std::string emit(const std::string& op, std::vector<Attribute> inputs, Attributes keys = {});
    void emit(GraphNode node) { emitted_.push_back(std::move(node)); }

    std::vector<GraphNode> finish();

private:
    const NodeSet& members_;
    std::vector<GraphNode> emitted_;
};

// The graph nodes that compute an ONNX node: none for one that was evaluated. They may read what
// other `members` of the same graph read, in place of those members' results.
std::vector<GraphNode> translate(const Node& node, const NodeSet& members = {});

}  // namespace convops::onnx
