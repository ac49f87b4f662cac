// The ONNX operators that the provider can claim, each with its translator.
#pragma once

#include <map>
#include <string_view>

#include "onnx/translation.hpp"

namespace convops::onnx {

inline constexpr double kLeakyReluSlope = 0.01;  // the default

// Batch and channels come before the spatial axes.
inline constexpr int64_t kFirstSpatialAxis = 2;

using Translators = std::map<std::string_view, void (*)(Translation&)>;

Translators layer_translators();
Translators arithmetic_translators();
Translators resize_translators();
Translators shape_translators();
Translators quantized_translators();

// The keys of a graph's node, from the attributes of a convolution or of a pooling.
Attributes conv_keys(Translation& t, const Tensor& weights);
Attributes conv_transpose_keys(Translation& t);
Attributes max_pool_keys(Translation& t);
Attributes average_pool_keys(Translation& t);

// Spreads values for some axes over all of them. With no axes, the values are for all already.
template <class List>
List for_every_axis(const List& values, const Integers& axes, List all) {
    const int64_t rank = std::ssize(all);
    require(values.size() == (axes.empty() ? all.size() : axes.size()),
            "it does not have one value for each axis");
    if (axes.empty()) return values;
    for (size_t i = 0; i < axes.size(); ++i) {
        require(axes[i] >= -rank && axes[i] < rank, "an axis is out of range");
        all[axes[i] < 0 ? axes[i] + rank : axes[i]] = values[i];
    }
    return all;
}

void require_constant_matrix(const Tensor& weights);

// These recognise one operation that is spelled as several ONNX nodes, by the last of them, and
// emit it whole. The earlier nodes drop out of the graph unless something else reads them.
bool emit_spelled_layer_norm(Translation& division);
bool emit_reshaped_gemm(Translation& reshape);

}  // namespace convops::onnx
