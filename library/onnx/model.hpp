// An ONNX graph in plain types, which the plugin fills from ONNX Runtime and the reader from a
// file.
#pragma once

#include <convops/convops.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnx/sizes.hpp"

namespace convops::onnx {

using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;

// An ONNX attribute, or a value in a graph's JSON. The first alternative is JSON's null.
using Attribute =
    std::variant<std::monostate, bool, int64_t, double, std::string, Integers, Reals, Sizes>;
using Attributes = std::map<std::string, Attribute>;

// Integers if all the sizes are numbers, and else Sizes.
Attribute to_attribute(const Sizes& sizes);

// Operators take their parameters, such as a Split's sizes, from tensors no longer than this.
constexpr int64_t kMaxParameterElements = 1024;

// A larger size counts as open, so that the product of two does not overflow.
constexpr int64_t kMaxFixedSize = INT32_MAX;

// Rules refuse a higher rank at once. A graph's own limit is lower.
constexpr int64_t kMaxRank = 16;

// The size of a dimension that is symbolic or not known.
constexpr int64_t kOpenSize = -1;

// The numbers of ONNX's TensorProto.DataType. Others may occur too.
enum class ElementType : int32_t {
    kUndefined = 0,
    kFloat = 1,
    kUint8 = 2,
    kInt8 = 3,
    kUint16 = 4,
    kInt16 = 5,
    kInt32 = 6,
    kInt64 = 7,
    kBool = 9,
    kFloat16 = 10,
    kDouble = 11,
    kUint32 = 12,
    kUint64 = 13,
    kBFloat16 = 16,
};

struct Node;

struct Tensor {
    std::string name;
    ElementType type = ElementType::kUndefined;
    int32_t dtype = CONVOPS_DTYPE_DEFAULT;  // the default stands for a type that convops lacks
    std::optional<Integers> shape;          // nothing when even the rank is unknown
    bool is_constant = false;
    bool is_derived = false;     // it quantizes or dequantizes tensors that are fixed
    const void* data = nullptr;  // a constant's; the host owns it, and need not align it
    bool is_evaluated = false;   // it is shape arithmetic, whose `elements` inference found
    Attribute elements;          // of that, or of a constant that is short enough
    const Node* producer = nullptr;
    std::vector<const Node*> readers;
    bool is_graph_output = false;

    void set_type(ElementType element_type);
    // The type must be set first. `bytes` holds all the elements, little-endian.
    void set_constant(Integers sizes, const void* bytes);

    int64_t rank() const { return std::ssize(*shape); }
    // kOpenSize, unless every run has the same.
    int64_t fixed_size(size_t axis) const;
    bool has_fixed_sizes() const;
    // That number, or else the expression for it.
    Size size_of(int64_t axis) const;
    // Keeps the rank. It does nothing to a constant.
    void forget_sizes();

    // The codes that a node dequantizes into this tensor, or null.
    const Tensor* dequantized_codes() const;

    // Of a tensor with fixed sizes.
    int64_t size() const;  // in elements
    size_t bytes() const;

    // Of a constant of any length. The second is empty for a type that holds no integers.
    Reals f32_elements() const;
    Integers integer_elements() const;

    bool is_fixed() const { return is_constant || is_derived; }
    bool is_floating() const {
        return dtype == CONVOPS_F32 || dtype == CONVOPS_F16 || dtype == CONVOPS_BF16;
    }
    bool is_byte() const { return dtype == CONVOPS_U8 || dtype == CONVOPS_S8; }
    bool is_integer() const { return is_byte() || dtype == CONVOPS_S32; }
    // Whether some node of a graph takes its type. Of i64, that is only unpooling's indices.
    bool can_be_in_graph() const;
};

size_t element_bytes(int32_t dtype);

// As a graph's JSON has it.
const char* dtype_name(int32_t dtype);

struct Node {
    std::string name;
    std::string op;  // with its domain in front, unless that is ONNX's own
    int opset = 0;   // the model's, or the last before it in which the operator changed
    // A tensor is its Reals or Integers, and its ElementType is under its name and "_type".
    Attributes attributes;
    std::vector<Tensor*> inputs;  // null where an optional one is left out
    std::vector<Tensor*> outputs;
    std::vector<Tensor*> captured;       // what its subgraphs read from outside
    std::vector<const Node*> producers;  // of its inputs, and of what it captures
    bool is_assigned = false;            // to a provider, in an earlier pass
    bool has_fallback = false;           // ONNX Runtime runs it if convops does not
    const void* handle = nullptr;        // the host's own node

    // Whether it has that output, and something reads it.
    bool has_used_output(size_t index) const;
    bool is_evaluated() const {
        return outputs.size() == 1 && outputs[0] && outputs[0]->is_evaluated;
    }
    bool quantizes() const {
        return op == "QuantizeLinear" || op == "com.microsoft.QuantizeLinear";
    }
    bool dequantizes() const {
        return op == "DequantizeLinear" || op == "com.microsoft.DequantizeLinear";
    }
};

// Makes a node the producer of its outputs and a reader of its inputs, whose producers must be
// connected already. A node that has no name gets that of its result.
void connect(Node& node);

// Nodes and tensors point at one another, so a model stays where it is made. A host fills in
// `tensors` and `nodes`, and then calls connect().
struct Model {
    Model() = default;
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    void connect();

    std::vector<Node> nodes;  // in topological order
    std::map<std::string, Tensor> tensors;
};

}  // namespace convops::onnx
