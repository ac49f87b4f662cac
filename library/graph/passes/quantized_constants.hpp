// Constants that are quantized: as plain values, or as a layer's integer weights and bias.
#pragma once

#include "graph/ir/layer.hpp"
#include "graph/ir/rescale.hpp"

namespace convops::graph {

// A quantize or dequantize node whose inputs are constants with their values.
Value fold_rescale(const Network& network, const Node& rescale);

// Makes a layer, whose x is 8-bit, compute on the codes that the node `weights` dequantizes, if
// their scales allow that. `bias` is the node that dequantizes the layer's bias, or null.
void use_integer_weights(Network& network, Node& layer, const Node& weights, const Node* bias);

// The same for conv_integer, whose inputs are codes already.
void prepare_integer_conv(Network& network, Node& layer);

}  // namespace convops::graph
