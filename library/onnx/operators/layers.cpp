// Convolutions, pooling and matrix products.

#include "onnx/operators/operators.hpp"

namespace convops::onnx {
namespace {

void conv(Translation& t) {
    t.emit("conv", {t.operand(0), t.operand(1), t.operand(2)}, conv_keys(t, t.input(1)));
}

void conv_transpose(Translation& t) {
    t.emit("conv_transpose", {t.operand(0), t.operand(1), t.operand(2)}, conv_transpose_keys(t));
}

void max_pool(Translation& t) { t.emit("max_pool", {t.operand(0)}, max_pool_keys(t)); }

void average_pool(Translation& t) { t.emit("avg_pool", {t.operand(0)}, average_pool_keys(t)); }

void global_average_pool(Translation& t) {
    t.emit("adaptive_avg_pool", {t.operand(0)}, {{"output_size", int64_t{1}}});
}

void causal_conv(Translation& t) {
    require(t.integer("ndim", 1) == 1, "it is not one-dimensional");
    require(t.integer("channels_last", 0) == 0, "it is channels-last");
    require(t.integer("state_window", 0) == 0 && t.integer("state_update_capacity", 0) == 0,
            "it keeps several states");
    require(t.integer("state_length", 0) == 0 && t.integer("state_channels_last", -1) <= 0,
            "its state has a shape of its own");
    require(t.integer("input_channel_offset", 0) == 0 && t.integer("input_channels", 0) == 0,
            "it reads a slice of the channels");
    require(t.rank(1) == 3 && t.input(1).shape->front() > 0,
            "the shape of its weights is not known");
    t.emit("causal_conv", {t.operand(0), t.operand(1), t.operand(2), t.operand(3)},
           {{"groups", t.input(1).shape->front()},
            {"dilation", t.integer("dilation", 1)},
            {"activation", t.text("activation", "none")}});
}

void global_max_pool(Translation& t) {
    t.emit("adaptive_max_pool", {t.operand(0)}, {{"output_size", int64_t{1}}});
}

void reduce_mean(Translation& t) {
    Integers axes = t.integers("axes", 1);
    const bool keep_dims = t.integer("keepdims", 1) != 0;
    const bool no_axes_means_none = t.integer("noop_with_empty_axes", 0) != 0;
    if (axes.empty() && !no_axes_means_none) {
        for (int64_t axis = 0; axis < t.rank(); ++axis) axes.push_back(axis);
    }
    if (axes.empty()) {
        t.emit("identity", {t.operand(0)});
    } else {
        t.emit("mean", {t.operand(0)},
               {{"axes", axes}, {"keep_dims", keep_dims}, {"if_empty", 0.0}});
    }
}

void matmul(Translation& t) {
    require_constant_matrix(t.input(1));
    t.emit("matmul", {t.operand(0), t.operand(1)});
}

void gemm(Translation& t) {
    require_constant_matrix(t.input(1));
    const double alpha = t.real("alpha", 1);
    const double beta = t.real("beta", 1);
    const bool weights_are_out_by_in = t.integer("transB", 0) != 0;
    const std::string op = weights_are_out_by_in ? "linear" : "matmul";
    const Integers bias_shape{(*t.input(1).shape)[weights_are_out_by_in ? 0 : 1]};

    Attribute x = t.operand(0);
    if (t.integer("transA", 0) != 0) x = t.emit("transpose", {x});
    const bool adds = t.has_input(2) && beta != 0;
    if (adds && alpha == 1 && beta == 1 && t.input(2).is_fixed() &&
        t.input(2).shape == bias_shape) {
        t.emit(op, {x, t.operand(1), t.operand(2)});
        return;
    }
    Attribute product = t.emit(op, {x, t.operand(1)});
    if (alpha != 1) product = t.emit("multiply", {product, alpha});
    if (!adds) return;
    Attribute addend = t.operand(2);
    if (beta != 1) addend = t.emit("multiply", {addend, beta});
    t.emit("add", {product, addend});
}

}  // namespace

void require_constant_matrix(const Tensor& weights) {
    require(weights.is_fixed() && weights.shape && weights.rank() == 2,
            "its second factor is no constant matrix");
}

Translators layer_translators() {
    return {
        {"AveragePool", average_pool},
        {"CausalConvWithState", causal_conv},
        {"com.microsoft.CausalConvWithState", causal_conv},
        {"Conv", conv},
        {"ConvTranspose", conv_transpose},
        {"Gemm", gemm},
        {"GlobalAveragePool", global_average_pool},
        {"GlobalMaxPool", global_max_pool},
        {"MatMul", matmul},
        {"MaxPool", max_pool},
        {"ReduceMean", reduce_mean},
    };
}

}  // namespace convops::onnx
