// Operations that reach the provider as several ONNX nodes.

#include <algorithm>

#include "onnx/operators/operators.hpp"

namespace convops::onnx {
namespace {

// A pattern reads the first node's input, so every node of it must join the same group.
const Node* producer(const Tensor* tensor, std::string_view op) {
    const Node* node = tensor ? tensor->producer : nullptr;
    return node && node->op == op && !node->is_assigned ? node : nullptr;
}

// The one graph node that computes `tensor`, if it is made by the ONNX operator `op`.
std::optional<GraphNode> translated(const Tensor* tensor, std::string_view op) {
    const Node* node = producer(tensor, op);
    if (!node) return {};
    try {
        std::vector<GraphNode> nodes = translate(*node);
        if (nodes.size() == 1) return std::move(nodes[0]);
        return {};
    } catch (const Refusal&) {
        return {};
    }
}

// The axis along which `mean` is a mean that keeps its dimensions.
std::optional<int64_t> mean_axis(const Tensor* mean) {
    const std::optional<GraphNode> node = translated(mean, "ReduceMean");
    if (!node || node->op != "mean" || !std::get<bool>(node->keys.at("keep_dims"))) return {};
    const auto& axes = std::get<Integers>(node->keys.at("axes"));
    if (axes.size() != 1) return {};
    return axes[0];
}

bool is_square(const Tensor* square, const Tensor* root) {
    std::optional<GraphNode> node = translated(square, "Pow");
    if (!node) node = translated(square, "Mul");
    return node && node->inputs == std::vector<Attribute>{root->name, root->name};
}

// Whether `deviation` is x less its mean along `axis`.
bool is_deviation(const Tensor* deviation, const Tensor* x, int64_t axis) {
    const Node* sub = producer(deviation, "Sub");
    return sub && sub->inputs[0] == x && mean_axis(sub->inputs[1]) == axis &&
           sub->inputs[1]->producer->inputs[0] == x;
}

bool is_static(const Tensor& tensor) {
    return tensor.shape && std::ranges::count(*tensor.shape, kOpenSize) == 0;
}

}  // namespace

// (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon): how exporters write a layer norm before
// opset 17, and how models write one over channels.
bool emit_spelled_layer_norm(Translation& division) {
    const Tensor* deviation = &division.input(0);
    const Node* sub = producer(deviation, "Sub");
    const Node* root = producer(&division.input(1), "Sqrt");
    const Node* add = root ? producer(root->inputs[0], "Add") : nullptr;
    if (!sub || !add) return false;

    const Tensor* x = sub->inputs[0];
    const Tensor* variance = add->inputs[0];
    const auto* epsilon = std::get_if<Reals>(&add->inputs[1]->elements);
    const std::optional<int64_t> axis = mean_axis(variance);
    if (!epsilon || epsilon->size() != 1 || add->inputs[1]->rank() > 1 || !axis) return false;
    if (!is_deviation(deviation, x, *axis)) return false;
    if (!is_square(variance->producer->inputs[0], deviation)) return false;
    division.emit("layer_norm", {x->name}, {{"axis", *axis}, {"epsilon", epsilon->front()}});
    return true;
}

// ONNX Runtime turns a MatMul and an Add into a Gemm between two Reshapes, which would part the
// product from its activation and its residual.
bool emit_reshaped_gemm(Translation& reshape) {
    const Tensor& product = reshape.input(0);
    std::optional<GraphNode> gemm = translated(&product, "Gemm");
    if (!gemm || product.readers.size() != 1 || product.is_graph_output) return false;
    const Tensor& matrix = *product.producer->inputs[0];
    if (!translated(&matrix, "Reshape") || !is_static(matrix) || !is_static(product)) return false;

    const Tensor& x = *matrix.producer->inputs[0];
    if (!is_static(x) || x.rank() == 0 || x.shape->back() != matrix.shape->back()) return false;
    Integers shape = *x.shape;
    shape.back() = product.shape->back();
    if (reshape.input(1).elements != Attribute{shape}) return false;
    gemm->inputs[0] = x.name;
    reshape.emit(std::move(*gemm));
    return true;
}

}  // namespace convops::onnx
