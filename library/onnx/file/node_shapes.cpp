#include "onnx/file/node_shapes.hpp"

#include "graph/io/io.hpp"
#include "onnx/operators/rules.hpp"

namespace convops::onnx {

bool has_known_shape(const Tensor& tensor) {
    return tensor.shape && std::ranges::count(*tensor.shape, kOpenSize) == 0;
}

bool has_translator(const std::string& op) {
    const Rule* rule = find_rule(op);
    return rule && rule->translate;
}

graph::HostTensor without_data(const Tensor& constant) {
    require(constant.shape.has_value(), "the rank of a constant is not known");
    const graph::Shape shape = *constant.shape;
    graph::check_shape(shape, "a constant");
    return {graph::TensorView::dense(shape, graph::row_major(shape.size()),
                                     static_cast<core::DType>(constant.dtype))};
}

NodeGraph::NodeGraph(const Model& model, const Node& node) : model_(model) {
    const std::vector<GraphNode> translated = translate(node);
    require(!translated.empty(), "it is shape arithmetic");
    text_ = Subgraph(model, {&node}, translated.back().outputs).text;
    // To a layer, dequantized constants are constants.
    std::erase_if(text_.inputs,
                  [&](const GraphInput& input) { return model.tensors.at(input.name).is_derived; });
}

graph::Network NodeGraph::parse() const {
    const auto find = [&](const std::string& name) -> std::optional<graph::HostTensor> {
        const auto found = model_.tensors.find(name);
        if (found == model_.tensors.end()) return {};
        return without_data(found->second);
    };
    return graph::parse_network(text_.json(), find, false);
}

void NodeGraph::open_input_sizes() {
    for (GraphInput& input : text_.inputs) std::ranges::fill(input.shape, kOpenSize);
}

void infer_node(const Model& model, Node& node) {
    infer_outputs(node);
    const auto is_known = [](const Tensor* tensor) { return !tensor || has_known_shape(*tensor); };
    if (is_known(node.outputs[0]) || !std::ranges::all_of(node.inputs, is_known)) return;
    try {
        const graph::Network network = NodeGraph(model, node).parse();
        for (size_t i = 0; i < network.outputs.size(); ++i) {
            const graph::Shape& shape = network.shape(network.outputs[i].value);
            if (node.outputs[i]) node.outputs[i]->shape = Integers(shape.begin(), shape.end());
        }
        const bool has_indices = node.op == "MaxPool" && node.outputs.size() > 1 && node.outputs[1];
        if (has_indices) node.outputs[1]->shape = node.outputs[0]->shape;
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it is listed later
    }
}

void StatedShapes::apply(const ValueInfoProto& stated, Tensor& tensor) {
    if (!tensor.producer || tensor.is_evaluated) return;
    if (tensor.type == ElementType::kUndefined) tensor.set_type(ElementType{stated.type});
    if (!stated.shape) return;
    if (!tensor.shape) tensor.shape = Integers(stated.shape->size(), kOpenSize);
    const auto agree = [](int64_t a, int64_t b) {
        return a == b || a == kOpenSize || b == kOpenSize;
    };
    if (!std::ranges::equal(*tensor.shape, *stated.shape, agree)) doubt();
    if (is_doubted_) return;
    for (size_t axis = 0; axis < stated.shape->size(); ++axis) {
        int64_t& size = (*tensor.shape)[axis];
        if (size == kOpenSize && (*stated.shape)[axis] <= kMaxFixedSize) {
            size = (*stated.shape)[axis];
        }
    }
}

}  // namespace convops::onnx
