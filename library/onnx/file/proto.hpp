// The messages of onnx.proto, as far as they bear on a model's results. Their text and their bytes
// point into the file.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "onnx/model.hpp"

namespace convops::onnx {

using Names = std::vector<std::string_view>;

// The version of each domain's operators. ONNX's own domain is "".
using Opsets = std::map<std::string_view, int64_t>;

struct TensorProto {
    std::string_view name;
    int32_t type = 0;
    Integers dims;
    std::optional<std::string_view> raw_data;
    std::string_view message;  // whole, for the elements that are in its typed lists
    bool is_external = false;
    std::map<std::string_view, std::string_view> external_data;

    // In a sparse tensor, the above is the list of values, and these place them.
    std::shared_ptr<TensorProto> sparse_indices;
    Integers sparse_dims;
};

struct ValueInfoProto {
    std::string_view name;
    int32_t type = 0;  // of a tensor's elements; 0 for a sequence, a map or the like
    std::optional<Integers> shape;
};

struct GraphProto;

struct AttributeProto {
    std::string_view name;
    std::string_view reference;  // in a function: the attribute of the call that gives the value
    Attribute value;
    std::shared_ptr<TensorProto> tensor;
    std::shared_ptr<GraphProto> graph;
};

using AttributeProtos = std::map<std::string_view, const AttributeProto*>;

struct NodeProto {
    std::string_view name;
    std::string_view op_type;
    std::string_view domain;
    std::string_view overload;
    Names inputs;  // empty where an optional one is left out
    Names outputs;
    std::vector<AttributeProto> attributes;
};

struct GraphProto {
    std::vector<NodeProto> nodes;  // in the file's order
    std::vector<TensorProto> initializers;
    std::vector<ValueInfoProto> inputs;
    std::vector<ValueInfoProto> outputs;
    std::vector<ValueInfoProto> value_info;
};

struct FunctionProto {
    std::string_view name;
    std::string_view domain;
    std::string_view overload;
    std::vector<AttributeProto> defaults;
    Opsets opsets;
    GraphProto body;
};

struct ModelProto {
    Opsets opsets;
    GraphProto graph;
    std::vector<FunctionProto> functions;
};

// What Git holds in place of a large file that has not been fetched.
inline bool is_lfs_pointer(std::string_view bytes) {
    return bytes.starts_with("version https://git-lfs");
}

// Fails with the cause if `bytes` are no ONNX model, or pass a limit.
ModelProto parse_model(std::string_view bytes);

// The elements in a tensor's typed lists, each cut to `element_bytes`. It fails unless there are
// `count` of them. The result points into the file where that is possible, and else into `decoded`.
std::string_view typed_elements(const TensorProto& tensor, int64_t count, size_t element_bytes,
                                std::string& decoded);

}  // namespace convops::onnx
