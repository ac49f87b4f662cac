// Matrix products.

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

bool is_fixed_matrix(const Tensor& tensor) {
    return tensor.is_fixed() && tensor.shape && tensor.rank() == 2;
}

void infer_matmul(Inference& in) { infer_product(in, 1); }

// A factor of rank 1 is a row or a column, and the result lacks that axis.
void matmul(Translation& t) {
    Attribute a = t.operand(0);
    Attribute b = t.operand(1);
    Integers added;
    if (!is_fixed_matrix(t.input(1)) && t.rank(0) == 1) {
        a = t.emit("unsqueeze", {a}, {{"axes", Integers{0}}});
        added.push_back(-2);
    }
    if (t.rank(1) == 1) {
        b = t.emit("unsqueeze", {b}, {{"axes", Integers{1}}});
        added.push_back(-1);
    }
    const std::string product = t.emit("matmul", {a, b});
    if (!added.empty()) t.emit("squeeze", {product}, {{"axes", added}});
}

void infer_gemm(Inference& in) {
    in.set_rank(2);
    const int64_t rows = in.input(0).fixed_size(in.integer("transA", 0) != 0 ? 1 : 0);
    const int64_t columns = in.input(1).fixed_size(in.integer("transB", 0) != 0 ? 0 : 1);
    in.set_shape({rows, columns});
}

void gemm(Translation& t) {
    const double alpha = t.real("alpha", 1);
    const double beta = t.real("beta", 1);
    const bool has_weights = is_fixed_matrix(t.input(1));
    const bool transposes_b = t.integer("transB", 0) != 0;
    const std::string op = has_weights && transposes_b ? "linear" : "matmul";

    Attribute a = t.operand(0);
    Attribute b = t.operand(1);
    if (t.integer("transA", 0) != 0) a = t.emit("transpose", {a});
    if (transposes_b && !has_weights) b = t.emit("transpose", {b});
    const bool adds = t.has_input(2) && beta != 0;
    const Integers bias_shape{t.input(1).fixed_size(transposes_b ? 0 : 1)};
    if (has_weights && adds && alpha == 1 && beta == 1 && t.input(2).is_fixed() &&
        t.input(2).shape == bias_shape) {
        t.emit(op, {a, b, t.operand(2)});
        return;
    }
    Attribute product = t.emit(op, {a, b});
    if (alpha != 1) product = t.emit("multiply", {product, alpha});
    if (!adds) return;
    Attribute addend = t.operand(2);
    if (beta != 1) addend = t.emit("multiply", {addend, beta});
    t.emit("add", {product, addend});
}

// Whether `matrix` has a row for each position on the leading axes of `tensor`.
bool is_flattened(const Tensor& matrix, const Tensor& tensor) {
    return matrix.has_fixed_sizes() && tensor.has_fixed_sizes() && matrix.rank() == 2 &&
           tensor.rank() > 0 && tensor.shape->back() == matrix.shape->back();
}

}  // namespace

void infer_product(Inference& in, size_t second) {
    Integers a = in.shape(0);
    Integers b = in.shape(second);
    require(!a.empty() && !b.empty(), "a factor is a scalar");
    Integers matrix;
    if (a.size() > 1) matrix.push_back(a[a.size() - 2]);
    if (b.size() > 1) matrix.push_back(b.back());
    a.resize(std::max<size_t>(a.size(), 2) - 2);
    b.resize(std::max<size_t>(b.size(), 2) - 2);
    Integers shape = broadcast_shapes(a, b);
    shape.insert(shape.end(), matrix.begin(), matrix.end());
    in.set_shape(shape);
}

// ONNX Runtime turns a MatMul and an Add into a Gemm between two Reshapes, which would part the
// product from its activation and its residual.
bool emit_reshaped_gemm(Translation& reshape) {
    const Tensor& product = reshape.input(0);
    const Node* multiplies = reshape.producer(product, "Gemm");
    if (!multiplies || product.readers.size() != 1 || product.is_graph_output) return false;
    const NodeReader factors(*multiplies);
    const Node* flattens = reshape.producer(factors.input(0), "Reshape");
    if (!flattens || !is_fixed_matrix(factors.input(1))) return false;

    const Tensor& x = NodeReader(*flattens).input(0);
    const Tensor& y = reshape.result();
    if (!is_flattened(factors.input(0), x) || !is_flattened(product, y)) return false;
    const bool keeps_rows =
        std::equal(x.shape->begin(), x.shape->end() - 1, y.shape->begin(), y.shape->end() - 1);
    std::vector<GraphNode> nodes = translate(*multiplies);
    if (!keeps_rows || nodes.size() != 1) return false;
    nodes[0].inputs[0] = x.name;
    reshape.emit(std::move(nodes[0]));
    return true;
}

Rules product_rules() {
    return {
        {"Gemm", {infer_gemm, gemm, Work::kProduct}},
        {"MatMul", {infer_matmul, matmul, Work::kProduct}},
    };
}

}  // namespace convops::onnx
