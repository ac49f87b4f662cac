// An ONNX graph as ONNX Runtime offers it, in plain types.
#pragma once

#include <convops/convops.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

struct OrtGraph;

namespace convops::onnx {

using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;

// An ONNX attribute, or a value in a graph's JSON. The first alternative is JSON's null.
using Attribute = std::variant<std::monostate, bool, int64_t, double, std::string, Integers, Reals>;
using Attributes = std::map<std::string, Attribute>;

// The size of a dimension that is symbolic or not known.
constexpr int64_t kOpenSize = -1;

struct Node;

struct Tensor {
    std::string name;
    int32_t dtype = CONVOPS_DTYPE_DEFAULT;  // the default stands for a type that convops lacks
    std::optional<Integers> shape;          // nothing when even the rank is unknown
    // Whether every run has the sizes in `shape`. People open a model's input sizes, and leave the
    // old ones on the tensors within.
    bool has_sure_sizes = true;
    bool is_constant = false;
    bool is_derived = false;     // it quantizes or dequantizes tensors that are fixed
    const void* data = nullptr;  // a constant's, until ONNX Runtime's callback returns
    Attribute elements;          // Integers or Reals, for a constant that is short enough
    const Node* producer = nullptr;
    std::vector<const Node*> readers;
    bool is_graph_output = false;

    int64_t rank() const { return std::ssize(*shape); }
    // kOpenSize, unless every run has the same.
    int64_t sure_size(size_t axis) const {
        return has_sure_sizes && shape && axis < shape->size() ? (*shape)[axis] : kOpenSize;
    }

    // Of a constant.
    int64_t size() const;  // in elements
    size_t bytes() const;
    Reals f32_elements() const;
    bool is_fixed() const { return is_constant || is_derived; }
    bool is_floating() const {
        return dtype == CONVOPS_F32 || dtype == CONVOPS_F16 || dtype == CONVOPS_BF16;
    }
    bool is_integer() const {
        return dtype == CONVOPS_U8 || dtype == CONVOPS_S8 || dtype == CONVOPS_S32;
    }
};

size_t element_bytes(int32_t dtype);

// As a graph's JSON has it.
const char* dtype_name(int32_t dtype);

struct Node {
    std::string name;
    std::string op;  // with its domain in front, unless that is ONNX's own
    int opset = 0;   // in which the operator last changed
    Attributes attributes;
    std::vector<Tensor*> inputs;  // null where an optional one is left out
    std::vector<Tensor*> outputs;
    std::vector<const Node*> producers;  // of its inputs, and of those that its subgraphs capture
    bool is_assigned = false;            // to a provider, in an earlier pass
    const void* handle = nullptr;        // the OrtNode

    bool quantizes() const {
        return op == "QuantizeLinear" || op == "com.microsoft.QuantizeLinear";
    }
    bool dequantizes() const {
        return op == "DequantizeLinear" || op == "com.microsoft.DequantizeLinear";
    }
};

// Nodes and tensors point at one another, so a model stays where it is made.
struct Model {
    explicit Model(const OrtGraph* graph);
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    // Marks the sizes that may be stale, which are all but the constants' if an input's are open.
    // An open batch alone changes no other size.
    void doubt_stored_sizes(const OrtGraph* graph);

    std::vector<Node> nodes;  // in topological order
    std::map<std::string, Tensor> tensors;
};

}  // namespace convops::onnx
