// Quantization, and the operators that work on quantized tensors. Each of those becomes its float
// operator between dequantize and quantize nodes, which a graph runs on the codes.

#include "onnx/operators/rules.hpp"
#include "onnx/operators/windows.hpp"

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
           {{"axis", axis}, {"dtype", dtype_name(t.result().dtype)}});
}

int64_t read_axis(Translation& t) {
    require(t.integer("block_size", 0) == 0, "it has a scale for each block");
    t.ignore("output_dtype");  // the result has it too
    return t.integer("axis", 1);
}

// The result has the type of its zero point.
void infer_codes(Inference& in, size_t zero_point) {
    in.set_type(in.has_input(zero_point) ? in.input(zero_point).type : ElementType::kUint8);
}

void infer_quantize(Inference& in) {
    in.set_type(static_cast<ElementType>(in.integer("output_dtype", 0)));
    infer_codes(in, kZeroPoint);
    infer_like_input(in);
}

void infer_dequantize(Inference& in) {
    in.set_type(static_cast<ElementType>(in.integer("output_dtype", 0)));
    in.set_type(in.input(kScale).type);
    infer_like_input(in);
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

void infer_linear_conv(Inference& in) {
    infer_codes(in, 2 * kOperandInputs + 1);
    infer_convolution(in, kOperandInputs);
}

void linear_conv(Translation& t) {
    constexpr size_t kResultScale = 6;
    constexpr size_t kBias = 8;
    require(t.input(kOperandInputs).is_constant, "its weights are not constant");
    const std::vector<Attribute> inputs = {dequantized(t, 0), dequantized(t, kOperandInputs),
                                           dequantized_bias(t, kBias)};
    quantize_result(t, t.emit("conv", inputs, conv_keys(t, t.input(kOperandInputs))), kResultScale);
}

void infer_conv_integer(Inference& in) {
    in.set_type(ElementType::kInt32);
    infer_convolution(in, 1);
}

void conv_integer(Translation& t) {
    t.emit("conv_integer", {t.operand(0), t.operand(1), t.operand(2), t.operand(3)},
           conv_keys(t, t.input(1)));
}

void infer_linear_matmul(Inference& in) {
    infer_codes(in, 2 * kOperandInputs + 1);
    infer_product(in, kOperandInputs);
}

void linear_matmul(Translation& t) {
    require(t.rank(kOperandInputs) >= 2 && t.rank(kOperandInputs + kScale) <= 1,
            "its second factor is no matrix with a scale, or one for each column");
    require(t.rank(kScale) <= 1 && t.input(kScale).is_constant && t.input(kScale).size() == 1,
            "its input has no single, constant scale");
    const int64_t columns = t.rank(kOperandInputs) - 1;  // the axis
    const std::vector<Attribute> inputs = {dequantized(t, 0),
                                           dequantized(t, kOperandInputs, columns)};
    quantize_result(t, t.emit("matmul", inputs), 2 * kOperandInputs);
}

constexpr size_t kGemmResultScale = 7;

void infer_linear_gemm(Inference& in) {
    if (in.has_input(kGemmResultScale)) infer_codes(in, kGemmResultScale + 1);
    in.set_type(ElementType::kFloat);
    const int64_t rows = in.input(0).fixed_size(in.integer("transA", 0) != 0 ? 1 : 0);
    const Tensor& weights = in.input(kOperandInputs);
    in.set_shape({rows, weights.fixed_size(in.integer("transB", 0) != 0 ? 0 : 1)});
}

void linear_gemm(Translation& t) {
    constexpr size_t kBias = 6;
    require(t.input(kOperandInputs).is_fixed() && t.rank(kOperandInputs) == 2,
            "its second factor is no constant matrix");
    require(t.real("alpha", 1) == 1 && t.integer("transA", 0) == 0,
            "it has an alpha, or transposes its first factor");
    const bool weights_are_out_by_in = t.integer("transB", 0) != 0;
    const std::vector<Attribute> inputs = {
        dequantized(t, 0), dequantized(t, kOperandInputs, weights_are_out_by_in ? 0 : 1),
        dequantized_bias(t, kBias)};
    const std::string product = t.emit(weights_are_out_by_in ? "linear" : "matmul", inputs);
    if (t.has_input(kGemmResultScale)) quantize_result(t, product, kGemmResultScale);
}

void quantized_unary(Translation& t, const std::string& op, const Attributes& keys = {}) {
    quantize_result(t, t.emit(op, {dequantized(t, 0)}, keys), kOperandInputs);
}

void linear_sigmoid(Translation& t) { quantized_unary(t, "sigmoid"); }

void linear_leaky_relu(Translation& t) {
    quantized_unary(t, "leaky_relu", {{"slope", t.real("alpha", kLeakyReluSlope)}});
}

void linear_softmax(Translation& t) {
    const int64_t opset = t.integer("opset", 0);  // whose Softmax it stands for
    quantize_result(t, emit_softmax(t, dequantized(t, 0), false, opset), kOperandInputs);
}

void infer_linear_binary(Inference& in) {
    in.set_shape(broadcast_shapes(in.shape(0), in.shape(kOperandInputs)));
}

template <OpName kOp>
void linear_binary(Translation& t) {
    const std::vector<Attribute> inputs = {dequantized(t, 0), dequantized(t, kOperandInputs)};
    quantize_result(t, t.emit(kOp.text, inputs), 2 * kOperandInputs);
}

void linear_pool(Translation& t) {
    require(t.integer("channels_last", 0) == 0, "its channels are last");
    quantized_unary(t, "avg_pool", average_pool_keys(t));
}

void linear_global_pool(Translation& t) {
    require(t.integer("channels_last", 0) == 0, "its channels are last");
    quantized_unary(t, "adaptive_avg_pool", {{"output_size", int64_t{1}}});
}

void infer_linear_concat(Inference& in) {
    infer_codes(in, 1);
    std::vector<size_t> parts;
    for (size_t i = 2; in.has_input(i); i += kOperandInputs) parts.push_back(i);
    infer_concat(in, parts);
}

// The result's scale and zero point come before the parts.
void linear_concat(Translation& t) {
    std::vector<Attribute> parts;
    for (size_t i = 2; t.has_input(i); i += kOperandInputs) parts.emplace_back(dequantized(t, i));
    quantize_result(t, t.emit("concat", parts, {{"axis", t.integer("axis", 1)}}), 0);
}

}  // namespace

Rules quantized_rules() {
    using enum Work;
    constexpr Results kBytes = Results::kFloatsOrBytes;
    const Rule quantize{infer_quantize, quantize_linear, kElementwise, kBytes};
    const Rule dequantize{infer_dequantize, dequantize_linear};
    const auto layer = [](auto infer, auto translate, Work work) {
        return Rule{infer, translate, work, kBytes, nullptr, kOperandInputs};
    };
    return {
        {"ConvInteger", {infer_conv_integer, conv_integer, kConvolution, Results::kAny}},
        {"DequantizeLinear", dequantize},
        {"QLinearConv", layer(infer_linear_conv, linear_conv, kConvolution)},
        {"QLinearMatMul", layer(infer_linear_matmul, linear_matmul, kProduct)},
        {"QuantizeLinear", quantize},
        {"com.microsoft.DequantizeLinear", dequantize},
        {"com.microsoft.QGemm", layer(infer_linear_gemm, linear_gemm, kProduct)},
        {"com.microsoft.QLinearAdd",
         {infer_linear_binary, linear_binary<"add">, kElementwise, kBytes}},
        {"com.microsoft.QLinearAveragePool", {infer_pool, linear_pool, kRows, kBytes}},
        {"com.microsoft.QLinearConcat", {infer_linear_concat, linear_concat, kMove, kBytes}},
        {"com.microsoft.QLinearGlobalAveragePool",
         {infer_global_pool, linear_global_pool, kRows, kBytes}},
        {"com.microsoft.QLinearLeakyRelu",
         {infer_like_input, linear_leaky_relu, kElementwise, kBytes}},
        {"com.microsoft.QLinearMul",
         {infer_linear_binary, linear_binary<"multiply">, kElementwise, kBytes}},
        {"com.microsoft.QLinearSigmoid", {infer_like_input, linear_sigmoid, kElementwise, kBytes}},
        {"com.microsoft.QLinearSoftmax", {infer_like_input, linear_softmax, kRows, kBytes}},
        {"com.microsoft.QuantizeLinear", quantize},
    };
}

}  // namespace convops::onnx
