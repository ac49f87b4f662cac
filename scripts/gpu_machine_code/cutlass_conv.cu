// CUTLASS's 2-D forward convolution at the tile of mma_128x128x32_s3_v8, with the iterators that
// it calls optimized. It is compiled for its instruction counts, and never run.
#include <cutlass/conv/kernel/default_conv2d_fprop.h>
#include <cutlass/device_kernel.h>
#include <cutlass/epilogue/thread/linear_combination.h>

using Element = cutlass::half_t;
using Layout = cutlass::layout::TensorNHWC;
using cutlass::gemm::GemmShape;

using Convolution = cutlass::conv::kernel::DefaultConv2dFprop<
    Element, Layout, Element, Layout, Element, Layout, float, cutlass::arch::OpClassTensorOp,
    cutlass::arch::Sm80, GemmShape<128, 128, 32>, GemmShape<64, 64, 32>, GemmShape<16, 8, 16>,
    cutlass::epilogue::thread::LinearCombination<Element, 8, float, float>,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 3, cutlass::arch::OpMultiplyAdd,
    cutlass::conv::IteratorAlgorithm::kOptimized>::Kernel;

const void* entry() { return reinterpret_cast<const void*>(&cutlass::Kernel<Convolution>); }
