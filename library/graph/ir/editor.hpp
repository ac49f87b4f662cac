// Rewriting a network: who writes and who reads each tensor, kept up to date as nodes are merged.
#pragma once

#include "graph/ir/layer.hpp"

namespace convops::graph {

class Editor {
public:
    explicit Editor(Network& network);

    Network& network() const { return network_; }

    // A graph's output counts as one reader.
    int64_t readers(ValueId value) const { return readers_[value]; }

    // The node that writes `value`, or null.
    Node* producer(ValueId value) const { return producers_[value]; }

    // The same, if the value has no reader but one.
    Node* sole_producer(ValueId value) const;

    // The same, if that node is a convolution or a linear layer with no activation.
    Node* open_layer(ValueId value) const;

    // The value of a constant with one element.
    std::optional<float> scalar(ValueId value) const;

    // A node's constant input, first copied if anything else reads it.
    Constant& own_constant(Node& node, size_t index);

    // Removes `other`, whose work `keeper` now does. `keeper` writes the later of their outputs.
    // The caller has given it any of the other's inputs that it needs.
    void absorb(Node& keeper, Node& other);

    // The same, with the merged node in the place of `later`, where all its inputs are ready.
    void absorb_at(Node& keeper, Node& later);

    // A constant that loses its last reader is freed.
    void set_inputs(Node& node, std::vector<ValueId> inputs);
    void set_input(Node& node, size_t index, ValueId input);

    // Removes the nodes that no output needs, so that they no longer count as readers.
    void drop_unread_nodes();

    // Drops the removed nodes, those that no output needs, and the constants that nothing reads.
    // It ends the editor's use.
    void finish();

private:
    void count_reads(const Node& node, int64_t change);

    Network& network_;
    std::vector<Node*> producers_;
    std::vector<int64_t> readers_;
};

// Gives the node a copy of its layer, and returns that.
Layer& edit_layer(Node& node);

}  // namespace convops::graph
