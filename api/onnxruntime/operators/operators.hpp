// The ONNX operators that the provider can claim, each with its translator.
#pragma once

#include <map>
#include <string_view>

#include "translation.hpp"

namespace convops::onnx {

inline constexpr double kLeakyReluSlope = 0.01;  // the default

using Translators = std::map<std::string_view, void (*)(Translation&)>;

Translators layer_translators();
Translators arithmetic_translators();
Translators shape_translators();
Translators quantized_translators();

// The keys of a graph's node, from the attributes of a convolution or of an average pooling.
Attributes conv_keys(Translation& t);
Attributes average_pool_keys(Translation& t);

void require_constant_matrix(const Tensor& weights);

// These recognise one operation that is spelled as several ONNX nodes, by the last of them, and
// emit it whole. The earlier nodes drop out of the graph unless something else reads them.
bool emit_spelled_layer_norm(Translation& division);
bool emit_reshaped_gemm(Translation& reshape);

}  // namespace convops::onnx
