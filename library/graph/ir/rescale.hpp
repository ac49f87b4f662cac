// A quantize or dequantize node as it was written. A pass turns each into the storage of the
// tensors around it, into arithmetic or into a constant.
#pragma once

#include "graph/ir/view.hpp"

namespace convops::graph {

struct Rescale {
    enum Input : size_t { kX, kScale, kZeroPoint };

    bool quantizes;
    int64_t axis;  // of x, along which the scales vary if there are several
};

}  // namespace convops::graph
