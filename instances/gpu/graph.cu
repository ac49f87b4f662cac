// The kernels of a graph's nodes. Each takes every dtype.
#include "gpu/kernels/graph.hpp"

namespace convops::gpu {

GraphKernels graph_kernels() {
    return {kernel_of<GenericElementwise>(), kernel_of<GenericLayerNorm>(),
            kernel_of<GenericUpsample>()};
}

}  // namespace convops::gpu
