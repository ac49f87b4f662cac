// A kernel together with the template arguments that its family must know.
#pragma once

#include <vector>

#include "gpu/params/kernel.hpp"

namespace convops::gpu {

template <class Tile, class Params>
struct TiledKernel {
    DType dtype;
    Tile tile;
    Kernel<Params> kernel;
};

}  // namespace convops::gpu
