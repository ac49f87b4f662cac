// The attributes of convolutions and pooling, which floats and quantized tensors share.
#pragma once

#include "onnx/inference.hpp"

namespace convops::onnx {

// The keys of a graph's node.
Attributes conv_keys(NodeReader& t, const Tensor& weights);
Attributes conv_transpose_keys(NodeReader& t);
Attributes max_pool_keys(NodeReader& t);
Attributes average_pool_keys(NodeReader& t);
Attributes lp_pool_keys(NodeReader& t);
Attributes unpool_keys(NodeReader& t);

// Shape rules. `weights` is the index of that input.
void infer_convolution(Inference& in, size_t weights);
void infer_conv_transpose(Inference& in);
void infer_pool(Inference& in);
void infer_global_pool(Inference& in);

}  // namespace convops::onnx
