// The kernels that every GPU build has, whatever its dtypes.
#include "gpu/kernels/generic.hpp"

#include "gpu/kernels/peak.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

GenericKernels generic_kernels(DType dtype) {
    if (dtype == DType::kF32) {
        return {kernel_of<GenericEvaluate<float>>(), kernel_of<GenericRestride<uint32_t>>()};
    }
    return {dtype == DType::kF16 ? kernel_of<GenericEvaluate<Half>>()
                                 : kernel_of<GenericEvaluate<BFloat16>>(),
            kernel_of<GenericRestride<uint16_t>>()};
}

PeakKernel fma_peak_kernel() { return FmaPeak::describe(); }

}  // namespace convops::gpu
