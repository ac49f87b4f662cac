// The ops that a node may have, and how each reads its keys.
#pragma once

#include "core/graph/network.hpp"
#include "core/problem/json_fields.hpp"

namespace convops::core {

// The most inputs, or outputs, of a node; and of a graph, together.
inline constexpr size_t kMaxPorts = 1024;

// What a node's keys are read against.
struct NodeText {
    const Fields& fields;
    std::string_view op;
    int64_t rank;  // of the first input
    int64_t output_index;
    int64_t output_count;
};

// The nodes that a node stands for, or none if it is read as it is. They may name a tensor
// `between`.
using Speller = std::vector<Json>(const Fields& fields, const Node& node, const Network& network,
                                  const std::string& between);

struct OpSyntax {
    const char* name;
    std::vector<const char*> keys;  // with those that every node has
    size_t least_inputs;
    size_t most_inputs;
    Operation (*read)(const NodeText& text);
    Speller* spell = nullptr;
    size_t most_outputs = 1;
};

Speller spell_causal_conv;
Speller spell_prelu;

// The keys `axis` and `axes`, counted from the first axis.
int64_t read_axis(const NodeText& text, int64_t fallback);
Shape sorted_axes(const Fields& fields, int64_t rank);

// Those that move elements, with their own keys alone.
std::vector<OpSyntax> shape_ops();

// Unsupported for an unknown name, which a later release may know.
const OpSyntax& find_op(const std::string& name);

}  // namespace convops::core
