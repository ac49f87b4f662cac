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

namespace convops::onnx {

using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;

// An ONNX attribute, or a value in a graph's JSON. The first alternative is JSON's null.
using Attribute = std::variant<std::monostate, bool, int64_t, double, std::string, Integers, Reals>;
using Attributes = std::map<std::string, Attribute>;

// The size of a dimension that is symbolic or not known.
constexpr int64_t kOpenSize = -1;

// The numbers of ONNX's TensorProto.DataType. Others may occur too.
enum class ElementType : int32_t {
    kUndefined = 0,
    kFloat = 1,
    kUint8 = 2,
    kInt8 = 3,
    kInt32 = 6,
    kInt64 = 7,
    kBool = 9,
    kFloat16 = 10,
    kDouble = 11,
    kBFloat16 = 16,
};

struct Node;

struct Tensor {
    std::string name;
    ElementType type = ElementType::kUndefined;
    int32_t dtype = CONVOPS_DTYPE_DEFAULT;  // the default stands for a type that convops lacks
    std::optional<Integers> shape;          // nothing when even the rank is unknown
    // Whether a run may have other sizes than `shape`. People open a model's input sizes, and leave
    // the old ones on the tensors within.
    bool sizes_may_be_stale = false;
    bool is_constant = false;
    bool is_derived = false;     // it quantizes or dequantizes tensors that are fixed
    const void* data = nullptr;  // a constant's; the host owns it, and need not align it
    Attribute elements;          // Integers or Reals, for a constant that is short enough
    const Node* producer = nullptr;
    std::vector<const Node*> readers;
    bool is_graph_output = false;

    void set_type(ElementType element_type);
    // The type must be set first. `bytes` holds all the elements, little-endian.
    void set_constant(Integers sizes, const void* bytes);

    int64_t rank() const { return std::ssize(*shape); }
    // kOpenSize, unless every run has the same.
    int64_t fixed_size(size_t axis) const {
        return !sizes_may_be_stale && shape && axis < shape->size() ? (*shape)[axis] : kOpenSize;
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
    std::vector<Tensor*> captured;       // what its subgraphs read from outside
    std::vector<const Node*> producers;  // of its inputs, and of what it captures
    bool is_assigned = false;            // to a provider, in an earlier pass
    const void* handle = nullptr;        // the host's own node

    bool quantizes() const {
        return op == "QuantizeLinear" || op == "com.microsoft.QuantizeLinear";
    }
    bool dequantizes() const {
        return op == "DequantizeLinear" || op == "com.microsoft.DequantizeLinear";
    }
};

// Nodes and tensors point at one another, so a model stays where it is made. A host fills in
// `tensors` and `nodes`, and then calls connect().
struct Model {
    Model() = default;
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    // Sets the producers and readers, and names each node that has no name after its result.
    void connect();

    // Of every tensor but the fixed ones.
    void mark_sizes_stale();

    std::vector<Node> nodes;  // in topological order
    std::map<std::string, Tensor> tensors;
};

}  // namespace convops::onnx
