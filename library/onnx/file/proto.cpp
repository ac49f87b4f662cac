// The numbers of the fields are those of onnx.proto.
#include "onnx/file/proto.hpp"

#include "onnx/file/proto_tensors.hpp"

namespace convops::onnx {
namespace {

using core::Status;
using namespace wire;

class ProtoParser : FieldReader {
public:
    ModelProto model(std::string_view bytes) {
        ModelProto model;
        bool has_graph = false;
        for (pbf_reader field(bytes.data(), bytes.size()); next(field);) {
            switch (field.tag_and_type()) {
                case bytes_field(7):
                    has_graph = true;
                    graph(field.get_message(), model.graph);
                    break;
                case bytes_field(8):
                    opset(field.get_message(), model.opsets);
                    break;
                case bytes_field(25):
                    model.functions.push_back(function(field.get_message()));
                    break;
                default:
                    field.skip();
            }
        }
        core::require(has_graph, "it is not an ONNX model, or is cut short: it has no graph");
        core::require(!model.opsets.empty(), "it is cut short or damaged: it names no opset");
        return model;
    }

private:
    void opset(pbf_reader message, Opsets& opsets) {
        std::string_view domain;
        each(message, bytes_field(1), [&](pbf_reader& field) { domain = get_domain(field); });
        each(message, number_field(2),
             [&](pbf_reader& field) { opsets[domain] = field.get_int64(); });
    }

    Integers shape(pbf_reader message) {
        Integers sizes;
        each(message, bytes_field(1), [&](pbf_reader& dimension) {
            int64_t& size = sizes.emplace_back(kOpenSize);
            check_rank(sizes);
            each(dimension.get_message(), number_field(1),
                 [&](pbf_reader& value) { size = std::max(value.get_int64(), kOpenSize); });
        });
        return sizes;
    }

    ValueInfoProto value_info(pbf_reader message) {
        ValueInfoProto value;
        const auto tensor_type = [&](pbf_reader& type) {
            const pbf_reader fields = type.get_message();
            each(fields, number_field(1),
                 [&](pbf_reader& field) { value.type = field.get_int32(); });
            each(fields, bytes_field(2),
                 [&](pbf_reader& field) { value.shape = shape(field.get_message()); });
        };
        each(message, bytes_field(1), [&](pbf_reader& field) { value.name = get_text(field); });
        each(message, bytes_field(2),
             [&](pbf_reader& type) { each(type.get_message(), bytes_field(1), tensor_type); });
        return value;
    }

    AttributeProto attribute(pbf_reader field) {
        enum Type { kFloat = 1, kInt = 2, kString = 3, kFloats = 6, kInts = 7 };
        AttributeProto result;
        Reals floats;
        Integers integers;
        int64_t type = 0;
        while (next(field)) {
            switch (field.tag_and_type()) {
                case bytes_field(1):
                    result.name = get_text(field);
                    break;
                case float_field(2):
                    result.value = double{field.get_float()};
                    break;
                case number_field(3):
                    result.value = field.get_int64();
                    break;
                // No operator of the mapping has a long one, but another may hold a whole file.
                case bytes_field(4):
                    result.value = std::string(get_bytes(field).substr(0, limits::kTextBytes));
                    break;
                case bytes_field(5):
                    result.tensor =
                        std::make_shared<TensorProto>(parse_tensor(*this, get_bytes(field)));
                    break;
                case bytes_field(6):
                    result.graph = std::make_shared<GraphProto>();
                    graph(field.get_message(), *result.graph);
                    break;
                case float_field(7):
                case bytes_field(7):
                    add_floats(field, floats);
                    break;
                case number_field(8):
                case bytes_field(8):
                    add_integers(field, integers);
                    break;
                case number_field(20):
                    type = field.get_int64();
                    break;
                case bytes_field(21):
                    result.reference = get_text(field);
                    break;
                case bytes_field(22):
                    result.tensor = std::make_shared<TensorProto>(
                        parse_sparse_tensor(*this, field.get_message()));
                    break;
                default:
                    field.skip();
            }
        }
        if (type == kFloats || !floats.empty()) result.value = std::move(floats);
        if (type == kInts || !integers.empty()) result.value = std::move(integers);
        if (std::holds_alternative<std::monostate>(result.value)) {  // proto3 leaves out a zero
            if (type == kFloat) result.value = 0.0;
            if (type == kInt) result.value = int64_t{0};
            if (type == kString) result.value = std::string();
        }
        return result;
    }

    NodeProto node(pbf_reader field) {
        if (++nodes_ > limits::kNodes) {
            core::fail(Status::kUnsupported, "it has over {} nodes", limits::kNodes);
        }
        NodeProto node;
        while (next(field)) {
            switch (field.tag_and_type()) {
                case bytes_field(1):
                    node.inputs.push_back(get_text(field));
                    break;
                case bytes_field(2):
                    node.outputs.push_back(get_text(field));
                    break;
                case bytes_field(3):
                    node.name = get_text(field);
                    break;
                case bytes_field(4):
                    node.op_type = get_text(field);
                    break;
                case bytes_field(5):
                    node.attributes.push_back(attribute(field.get_message()));
                    break;
                case bytes_field(7):
                    node.domain = get_domain(field);
                    break;
                case bytes_field(8):
                    node.overload = get_text(field);
                    break;
                default:
                    field.skip();
            }
        }
        return node;
    }

    void graph(pbf_reader field, GraphProto& graph) {
        if (depth_++ > limits::kNesting) {
            core::fail(Status::kUnsupported, "its graphs nest over {} deep", limits::kNesting);
        }
        while (next(field)) {
            switch (field.tag_and_type()) {
                case bytes_field(1):
                    graph.nodes.push_back(node(field.get_message()));
                    break;
                case bytes_field(5):
                    graph.initializers.push_back(parse_tensor(*this, get_bytes(field)));
                    break;
                case bytes_field(11):
                    graph.inputs.push_back(value_info(field.get_message()));
                    break;
                case bytes_field(12):
                    graph.outputs.push_back(value_info(field.get_message()));
                    break;
                case bytes_field(13):
                    graph.value_info.push_back(value_info(field.get_message()));
                    break;
                case bytes_field(15):
                    graph.initializers.push_back(parse_sparse_tensor(*this, field.get_message()));
                    break;
                default:
                    field.skip();
            }
        }
        --depth_;
    }

    FunctionProto function(pbf_reader field) {
        FunctionProto function;
        while (next(field)) {
            switch (field.tag_and_type()) {
                case bytes_field(1):
                    function.name = get_text(field);
                    break;
                case bytes_field(4):
                    function.body.inputs.push_back({get_text(field)});
                    break;
                case bytes_field(5):
                    function.body.outputs.push_back({get_text(field)});
                    break;
                case bytes_field(7):
                    function.body.nodes.push_back(node(field.get_message()));
                    break;
                case bytes_field(9):
                    opset(field.get_message(), function.opsets);
                    break;
                case bytes_field(10):
                    function.domain = get_domain(field);
                    break;
                case bytes_field(11):
                    function.defaults.push_back(attribute(field.get_message()));
                    break;
                case bytes_field(13):
                    function.overload = get_text(field);
                    break;
                default:
                    field.skip();
            }
        }
        return function;
    }

    int64_t nodes_ = 0;
    int depth_ = 0;
};

}  // namespace

ModelProto parse_model(std::string_view bytes) {
    core::require(!bytes.empty(), "it is empty, and so is not an ONNX model");
    core::require(
        !is_lfs_pointer(bytes),
        "it is a Git LFS pointer, and not the ONNX model itself: `git lfs pull` fetches that");
    constexpr size_t kFlatBufferMark = 4;  // the offset of a format's four letters
    if (bytes.size() > kFlatBufferMark && bytes.substr(kFlatBufferMark).starts_with("ORTM")) {
        core::fail(Status::kUnsupported,
                   "it is in ONNX Runtime's own .ort format: give the .onnx that it was made from");
    }
    return reporting_damage([&] { return ProtoParser().model(bytes); });
}

}  // namespace convops::onnx
