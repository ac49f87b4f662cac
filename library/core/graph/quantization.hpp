// Quantized graphs. As written, they compute on floats between quantize and dequantize nodes. As
// they run, a tensor of real numbers may be stored in 8 bits, with one scale and zero point: its
// writer rounds to them, and its readers undo them. The nodes themselves then cost nothing.
#pragma once

#include "core/graph/editor.hpp"
#include "core/graph/schedule.hpp"

namespace convops::core {

// Replaces every Rescale node. Unless the network is unfused, convolutions between 8-bit tensors
// and 8-bit weights then compute on integers.
void rewrite_quantization(Network& network);

// A Rescale node whose inputs are constants with their values.
Value fold_rescale(const Network& network, const Node& rescale);

// Makes a layer, whose x is 8-bit, compute on the codes that the node `weights` dequantizes, if
// their scales allow that. `bias` is the node that dequantizes the layer's bias, or null.
void use_integer_weights(Network& network, Node& layer, const Node& weights, const Node* bias);

// The same for conv_integer, whose inputs are codes already.
void prepare_integer_conv(Network& network, Node& layer);

// Replaces elementwise nodes that lead from one 8-bit tensor to another by a Lookup.
void tabulate_functions(Network& network);

// One number for each byte that an 8-bit tensor can hold.
using CodeReals = std::array<float, kCodeCount>;
CodeReals reals_of_codes(const Storage& storage);
IntegerConstant to_table(const CodeReals& reals, const Storage& storage);

// Has the node before a Convert write the codes itself, if `node` is one and nothing else reads the
// floats.
void fuse_conversion(Editor& editor, Node& node);

// Completes the operands of a layer on codes with the scales and zero points of their storage.
void add_quantization_operands(const Network& network, const Node& node,
                               std::span<TensorView> operands, Schedule& schedule);

}  // namespace convops::core
