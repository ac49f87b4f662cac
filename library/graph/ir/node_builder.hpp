// Adds the nodes that do the work of one node as it was written. They share its name.
#pragma once

#include "graph/ir/operation.hpp"

namespace convops::graph {

class NodeBuilder : public Inputs {
public:
    // The new nodes go at the end of `nodes`. `whole` must not be among them.
    NodeBuilder(Network& network, const Node& whole, std::vector<Node>& nodes)
        : Inputs(network, whole), network_(network), nodes_(nodes) {}

    NodeBuilder(const NodeBuilder&) = delete;
    NodeBuilder& operator=(const NodeBuilder&) = delete;
    virtual ~NodeBuilder() = default;

    ValueId input(size_t i = 0) const { return has(i) ? node().inputs[i] : kAbsent; }
    int64_t rank() const { return std::ssize(shape()); }  // of the first input

    // Whether the network is a plan's, whose sizes are final.
    virtual bool knows_sizes() const { return false; }

    // The node that writes a tensor, if that is known. It is valid until the next is added.
    virtual const Node* producer(ValueId) const { return nullptr; }

    // Returns the result. It holds the graph's floats, or is stored as the elements that it moves.
    ValueId add(OperationPtr operation, std::vector<ValueId> inputs);
    ValueId add(OperationPtr operation, std::vector<ValueId> inputs, const Storage& storage);

    // On the inputs of the whole.
    ValueId add(OperationPtr operation) { return add(std::move(operation), node().inputs); }

    ValueId add_constant(const Shape& shape, Constant values) {
        return network_.add_constant(shape, std::move(values));
    }
    ValueId add_number(float value) { return add_constant({}, {value}); }

    // A tensor that has the sizes of these axes, with unit ones among and after them so that it
    // broadcasts against one of that rank. Absent stays absent.
    ValueId along(ValueId value, const Shape& axes, int64_t rank);

protected:
    Network& mutable_network() const { return network_; }

private:
    Network& network_;
    std::vector<Node>& nodes_;
};

}  // namespace convops::graph
