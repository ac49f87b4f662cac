// The weights of a convolution that is taken apart, or moved before an upsampling. All are
// constant, and (out, in, spatial).
#pragma once

#include "graph/ir/layer.hpp"

namespace convops::graph {

inline Shape spatial(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }

// A 1x1 kernel, with no padding.
bool is_pointwise(const ProblemDesc& desc, const Shape& weights);

// Those that take these input channels, side by side.
Value weights_of_channels(const Value& weights, std::span<const Range> channels);

// Whether a convolution of stride 1, of an image whose pixels are repeated, is a transposed
// convolution of the image itself whose weights `dtype` can hold.
bool can_merge_taps(const ProblemDesc& desc, const Value& weights, const Shape& repeats,
                    DType dtype);

// Makes `desc` that transposed convolution. Returns the border that the image then needs, if any.
std::optional<Border> make_transposed(ProblemDesc& desc, const Shape& weights,
                                      const Shape& repeats);

// Its weights, as (in, out, spatial).
Value with_merged_taps(const Value& weights, const Shape& repeats);

}  // namespace convops::graph
