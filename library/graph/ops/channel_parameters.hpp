// The rule for a norm whose inputs after x are lists with a value for each channel.
#pragma once

#include "graph/ir/operation.hpp"

namespace convops::graph {

// The shape of x.
inline Shape infer_with_channel_parameters(const Inputs& inputs) {
    Shape shape = inputs.shape();
    require(shape.size() >= 2, "x (of rank {}) must have a batch and channels", shape.size());
    for (size_t i = 1; i < inputs.count(); ++i) {
        if (!inputs.has(i)) continue;
        const Shape& list = inputs.shape(i);
        if (list.size() != 1 || !agree(list[0], shape[1])) {
            fail(Status::kInvalid, "the shape of inputs[{}] ({}) must be {}", i, to_string(list),
                 to_string({shape[1]}));
        }
        shape[1] = std::max(shape[1], list[0]);
    }
    return shape;
}

}  // namespace convops::graph
