// The kernels of a graph's steps. Each takes every dtype.
#include "gpu/kernels/row_program.hpp"

namespace convops::gpu {

StepKernels step_kernels() {
    return {kernel_of<GenericRows>(), kernel_of<GenericLookup>(), kernel_of<GenericResample>()};
}

}  // namespace convops::gpu
