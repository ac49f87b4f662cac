// The kernels that every GPU build has, whatever its dtypes.
#include "gpu/kernels/generic.hpp"

#include "generic/evaluators.hpp"
#include "gpu/kernels/peak.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

namespace {

struct ChooseKernel {
    template <class Evaluator>
    Kernel<GenericParams> operator()() const {
        return kernel_of<GenericEvaluate<Evaluator>>();
    }
};

}  // namespace

Kernel<GenericParams> generic_kernel(Kind kind, DType dtype) {
    return generic::with_evaluator(kind, dtype, ChooseKernel{});
}

Kernel<RestrideParams> restride_kernel(DType dtype) {
    if (size_of(dtype) == sizeof(uint8_t)) return kernel_of<GenericRestride<uint8_t>>();
    if (size_of(dtype) == sizeof(uint64_t)) return kernel_of<GenericRestride<uint64_t>>();
    return size_of(dtype) == sizeof(uint32_t) ? kernel_of<GenericRestride<uint32_t>>()
                                              : kernel_of<GenericRestride<uint16_t>>();
}

PeakKernel fma_peak_kernel(DType dtype) {
    return dtype == DType::kF64 ? FmaPeak<double>::describe(dtype)
                                : FmaPeak<float>::describe(dtype);
}

}  // namespace convops::gpu
