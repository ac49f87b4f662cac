// Quantization, and the operators that work on quantized tensors. Each of those becomes its float
// operator between dequantize and quantize nodes, which a graph runs on the codes.

#include "onnx/operators/operators.hpp"

namespace convops::onnx {
namespace {

// A quantized operand is three inputs in a row: the codes, their scale and their zero point.
constexpr size_t kScale = 1;
constexpr size_t kZeroPoint = 2;
constexpr size_t kOperandInputs = 3;

std::string dequantized(Translation& t, size_t codes, int64_t axis = 0) {
    require(!t.has_input(codes + kScale) || t.input(codes + kScale).is_constant,
            "one of its scales is not a constant");
    return t.emit("dequantize",
                  {t.operand(codes), t.operand(codes + kScale), t.operand(codes + kZeroPoint)},
                  {{"axis", axis}});
}

// The result's zero point follows its scale.
void quantize_result(Translation& t, const std::string& result, size_t scale, int64_t axis = 0) {
    t.emit("quantize", {result, t.operand(scale), t.operand(scale + 1)},
           {{"axis", axis}, {"dtype", dtype_name(t.node().outputs[0]->dtype)}});
}

int64_t read_axis(Translation& t) {
    require(t.integer("block_size", 0) == 0, "it has a scale for each block");
    t.ignore("output_dtype");  // the result has it too
    return t.integer("axis", 1);
}

void quantize_linear(Translation& t) {
    t.ignore("saturate");  // of 8-bit floats
    require(t.integer("precision", 0) == 0, "it states the precision of its division");
    quantize_result(t, t.input(0).name, 1, read_axis(t));
}

void dequantize_linear(Translation& t) {
    t.emit("dequantize", {t.operand(0), t.operand(kScale), t.operand(kZeroPoint)},
           {{"axis", read_axis(t)}});
}

Reals scales_of(Translation& t, size_t codes) {
    const Tensor& scale = t.input(codes + kScale);
    require(scale.is_constant && scale.dtype == CONVOPS_F32,
            "one of its scales is no f32 constant");
    return scale.f32_elements();
}

// The bias of a layer whose first two operands are x and the weights, or null. Its unit is the
// product of their scales.
Attribute dequantized_bias(Translation& t, size_t index) {
    if (!t.has_input(index)) return {};
    require(t.input(index).is_constant && t.input(index).rank() == 1,
            "its bias is no constant list");
    const Reals x_scale = scales_of(t, 0);
    require(x_scale.size() == 1, "its input has several scales");
    Reals units;
    for (const double weight_scale : scales_of(t, kOperandInputs)) {
        units.push_back(static_cast<float>(x_scale[0] * weight_scale));
    }
    return t.emit("dequantize", {t.operand(index), units}, {{"axis", int64_t{0}}});
}

void linear_conv(Translation& t) {
    constexpr size_t kResultScale = 6;
    constexpr size_t kBias = 8;
    require(t.input(kOperandInputs).is_constant, "its weights are not constant");
    const std::vector<Attribute> inputs = {dequantized(t, 0), dequantized(t, kOperandInputs),
                                           dequantized_bias(t, kBias)};
    quantize_result(t, t.emit("conv", inputs, conv_keys(t, t.input(kOperandInputs))), kResultScale);
}

void conv_integer(Translation& t) {
    t.emit("conv_integer", {t.operand(0), t.operand(1), t.operand(2), t.operand(3)},
           conv_keys(t, t.input(1)));
}

void linear_matmul(Translation& t) {
    require_constant_matrix(t.input(kOperandInputs));
    require(t.rank(kScale) <= 1 && t.input(kScale).is_constant && t.input(kScale).size() == 1,
            "its input has no single, constant scale");
    const std::vector<Attribute> inputs = {dequantized(t, 0), dequantized(t, kOperandInputs, 1)};
    quantize_result(t, t.emit("matmul", inputs), 2 * kOperandInputs);
}

void linear_gemm(Translation& t) {
    constexpr size_t kBias = 6;
    constexpr size_t kResultScale = 7;
    require_constant_matrix(t.input(kOperandInputs));
    require(t.real("alpha", 1) == 1 && t.integer("transA", 0) == 0,
            "it has an alpha, or transposes its first factor");
    const bool weights_are_out_by_in = t.integer("transB", 0) != 0;
    const std::vector<Attribute> inputs = {
        dequantized(t, 0), dequantized(t, kOperandInputs, weights_are_out_by_in ? 0 : 1),
        dequantized_bias(t, kBias)};
    const std::string product = t.emit(weights_are_out_by_in ? "linear" : "matmul", inputs);
    if (t.has_input(kResultScale)) quantize_result(t, product, kResultScale);
}

void quantized_unary(Translation& t, const std::string& op, const Attributes& keys = {}) {
    quantize_result(t, t.emit(op, {dequantized(t, 0)}, keys), kOperandInputs);
}

void quantized_binary(Translation& t, const std::string& op) {
    const std::vector<Attribute> inputs = {dequantized(t, 0), dequantized(t, kOperandInputs)};
    quantize_result(t, t.emit(op, inputs), 2 * kOperandInputs);
}

void pool(Translation& t, const std::string& op, const Attributes& keys) {
    require(t.integer("channels_last", 0) == 0, "its channels are last");
    quantized_unary(t, op, keys);
}

// The result's scale and zero point come before the parts.
void linear_concat(Translation& t) {
    std::vector<Attribute> parts;
    for (size_t i = 2; t.has_input(i); i += kOperandInputs) parts.emplace_back(dequantized(t, i));
    quantize_result(t, t.emit("concat", parts, {{"axis", t.integer("axis", 1)}}), 0);
}

}  // namespace

Translators quantized_translators() {
    return {
        {"ConvInteger", conv_integer},
        {"DequantizeLinear", dequantize_linear},
        {"QLinearConv", linear_conv},
        {"QLinearMatMul", linear_matmul},
        {"QuantizeLinear", quantize_linear},
        {"com.microsoft.DequantizeLinear", dequantize_linear},
        {"com.microsoft.QGemm", linear_gemm},
        {"com.microsoft.QLinearAdd", [](Translation& t) { quantized_binary(t, "add"); }},
        {"com.microsoft.QLinearAveragePool",
         [](Translation& t) { pool(t, "avg_pool", average_pool_keys(t)); }},
        {"com.microsoft.QLinearConcat", linear_concat},
        {"com.microsoft.QLinearGlobalAveragePool",
         [](Translation& t) {
             pool(t, "adaptive_avg_pool", {{"output_size", int64_t{1}}});
         }},
        {"com.microsoft.QLinearLeakyRelu",
         [](Translation& t) {
             quantized_unary(t, "leaky_relu", {{"slope", t.real("alpha", kLeakyReluSlope)}});
         }},
        {"com.microsoft.QLinearMul", [](Translation& t) { quantized_binary(t, "multiply"); }},
        {"com.microsoft.QLinearSigmoid", [](Translation& t) { quantized_unary(t, "sigmoid"); }},
        {"com.microsoft.QuantizeLinear", quantize_linear},
    };
}

}  // namespace convops::onnx
