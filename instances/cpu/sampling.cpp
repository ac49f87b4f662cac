// The sampling kernels of deformable convolution, for every instruction set.
#include "cpu/kernels/conv/sampling.hpp"

namespace convops::cpu::CONVOPS_ISA {

extern constinit const SamplingKernels kSamplingKernels = {sample, backpropagate_samples};

}  // namespace convops::cpu::CONVOPS_ISA
