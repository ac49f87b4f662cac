// Rewriting a network: who writes and who reads each tensor, kept up to date as nodes are merged.
#pragma once

#include "core/graph/network.hpp"

namespace convops::core {

class Editor {
public:
    explicit Editor(Network& network);

    Network& network() const { return network_; }

    // A graph's output counts as one reader.
    int64_t readers(ValueId value) const { return readers_[value]; }

    // The node that writes `value`, if it has no reader but one. Else null.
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

    // Drops the removed nodes, those that no output needs, and the constants that nothing reads.
    // It ends the editor's use.
    void finish();

private:
    void count_reads(const Node& node, int64_t change);

    Network& network_;
    std::vector<Node*> producers_;
    std::vector<int64_t> readers_;
};

// The node's op, if it is elementwise with just one.
const ElementOp* single_op(const Node* node);

// The rewrites that hold for inputs of any size, in the order in which a graph applies them.
void expand_batch_norms(Network& network);
void recognise_activations(Network& network);
void fold_into_layers(Network& network);

// The rewrites that need a plan's shapes: residuals, and chains of elementwise nodes.
void fuse_for_shapes(Network& network);

// Multiplies each channel of a layer's sums by its factor, unless the weights' type could then not
// hold them. The weights, or their scales, must be constant.
bool scale_weights(Editor& editor, Node& layer, const Constant& factors);

// Moves an activation node into the layer before it, if it is one and there is one.
bool fuse_activation(Editor& editor, Node& node);

}  // namespace convops::core
