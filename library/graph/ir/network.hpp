// A graph's tensors and nodes. Each node writes one tensor, and comes after those that it reads.
#pragma once

#include <span>

#include "graph/ir/constant.hpp"

namespace convops::graph {

class LayerPlans;
class Operation;

// An operation never changes, so the copies of a network share them.
using OperationPtr = std::shared_ptr<const Operation>;

// A position in Network::values.
using ValueId = int32_t;
inline constexpr ValueId kAbsent = -1;

struct Value {
    std::string name{};
    Shape shape;
    std::shared_ptr<Constant> constant{};  // its values are empty in a graph that is only checked
    std::shared_ptr<RawConstant> raw{};    // in place of `constant`, in the dtype of `storage`
    Storage storage{};                     // by default, floats of the network's dtype
    bool is_derived = false;  // it quantizes or dequantizes constants, and is yet to be folded

    bool is_constant() const { return constant || raw || is_derived; }

    // Element i of a constant of any type.
    float at(int64_t i) const {
        if (constant) return (*constant)[i];
        return load_element(raw->data(), storage.dtype, i);
    }

    void free_constant() {
        constant.reset();
        raw.reset();
    }
};

struct Node {
    std::vector<std::string> names;  // its own, then those of the nodes fused into it
    const char* op;                  // as it was written
    OperationPtr operation;
    std::vector<ValueId> inputs;
    ValueId output = kAbsent;  // absent once the node is removed

    // For messages: node "stem" (conv).
    std::string label() const;
};

// An input or an output of the graph.
struct Port {
    ValueId value;
    DType dtype;
    bool has_fixed_sizes = false;  // those that an input states are no mere example
};

struct Network {
    std::vector<Value> values;
    std::vector<Node> nodes;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    DType dtype = DType::kF32;  // of the weights, and of the tensors between nodes
    bool unfused = false;
    bool is_for_cpu = false;                    // of a plan's copy
    std::shared_ptr<LayerPlans> layer_plans{};  // of a prepared network, whose copies share them

    bool runs_by_bands() const { return is_for_cpu && !unfused; }

    ValueId add_value(Value value) {
        values.push_back(std::move(value));
        return static_cast<ValueId>(values.size() - 1);
    }

    ValueId add_constant(const Shape& shape, Constant constant) {
        return add_value({"", shape, std::make_shared<Constant>(std::move(constant))});
    }

    ValueId add_raw_constant(const Shape& shape, RawConstant bytes, DType type) {
        return add_value({.name = "",
                          .shape = shape,
                          .raw = std::make_shared<RawConstant>(std::move(bytes)),
                          .storage = {type}});
    }

    const Shape& shape(ValueId value) const { return values[value].shape; }

    Storage storage(ValueId value) const {
        const Storage& own = values[value].storage;
        return own.dtype == DType::kDefault ? Storage{dtype} : own;
    }
};

// The shape of a node's output. It fails if the known sizes of its inputs break a rule.
Shape infer_shape(const Network& network, const Node& node);

// A line for each node: its result, its inputs, and what has been fused into it.
std::string to_string(const Network& network);

// Fails, as an internal error, unless each tensor is written once, before it is read, and has the
// shape that its node infers.
void check_network(const Network& network);

}  // namespace convops::graph
