// The kernels that every GPU build has, whatever its dtypes.
#include "gpu/kernels/generic.hpp"

#include "gpu/kernels/peak.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

Kernel<GenericParams> generic_kernel() { return kernel_of<GenericEvaluate>(); }

Kernel<RestrideParams> restride_kernel(DType dtype) {
    if (is_int8(dtype)) return kernel_of<GenericRestride<uint8_t>>();
    return size_of(dtype) == sizeof(uint32_t) ? kernel_of<GenericRestride<uint32_t>>()
                                              : kernel_of<GenericRestride<uint16_t>>();
}

PeakKernel fma_peak_kernel() { return FmaPeak::describe(); }

}  // namespace convops::gpu
