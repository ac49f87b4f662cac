// Guesses at the sizes that a model leaves open, for estimates of time.
#pragma once

#include "onnx/model.hpp"

namespace convops::onnx {

// An open batch is taken to be 1.
struct LikelySizes {
    double open_size = 64;

    double size(const Tensor& tensor, int64_t axis) const;
    double elements(const Tensor& tensor) const;
};

// Whether a model appends to one of its inputs and gives that back, as a decoder does with its
// cache of keys. Such a model runs on one token at a time, and never twice on the same shapes.
bool grows_a_cache(const Model& model);

}  // namespace convops::onnx
