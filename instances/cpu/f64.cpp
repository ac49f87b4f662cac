// The tiles of f64, for every instruction set. They are f32's kernels, on half as many lanes.
#include "cpu/kernels/args/fast.hpp"
#include "cpu/kernels/conv/depthwise.hpp"
#include "cpu/kernels/conv/depthwise_wgrad.hpp"
#include "cpu/kernels/conv/igemm.hpp"
#include "cpu/kernels/conv/sampling.hpp"
#include "cpu/kernels/conv/stencil.hpp"
#include "cpu/kernels/conv/wgrad.hpp"
#include "cpu/kernels/fast/fft.hpp"
#include "cpu/kernels/fast/spectrum_product.hpp"
#include "cpu/kernels/pool/axis_pool.hpp"
#include "cpu/kernels/pool/powers.hpp"
#include "cpu/kernels/pool/scatter_by_index.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const IgemmKernels kIgemmKernels = {
    .broadcast = table<
#if CONVOPS_ISA_REGISTERS == 32
        Broadcast<GemmTile{.mr = 6, .vectors = 4}>,
#endif
        Broadcast<GemmTile{.mr = 6, .vectors = 2}>,
        Broadcast<GemmTile{.mr = 8, .vectors = 1}>>,
};

extern constinit const WgradKernels kWgradKernels = {
    .outer = table<
#if CONVOPS_ISA_REGISTERS == 32
        Outer<GemmTile{.mr = 6, .vectors = 4}>,
#endif
        Outer<GemmTile{.mr = 6, .vectors = 2}>,
        Outer<GemmTile{.mr = 8, .vectors = 1}>>,
};

extern constinit const DepthwiseKernels kDepthwiseKernels = {
    .data = table<Depthwise<DepthwiseTile{.rows = 1, .pixels = 7}>>,
    .wgrad = table<DepthwiseWgrad<7>>,  // pixels
};

extern constinit const FastKernels kFastKernels = {
    .fft = fft_kernels(describe<SpectrumProduct<kRegisters / 8, 2>>()),  // blocks by channels
};

extern constinit const FlatKernels kFlatKernels = {
    .stencil = table<Stencil<GemmTile{.mr = 1, .vectors = 8}>>,
    .stencil_gradient = table<StencilGradientTile<9>>,  // terms
};

extern constinit const PoolKernels kPoolKernels = {
    .axis = table<AxisPool<4>>,                // vectors
    .scatter_by_tap = table<ScatterByTap<2>>,  // vectors
    .scatter_by_index = table<ScatterByIndex>,
    .apply_powers = apply_powers,
};

extern constinit const SamplingKernels kSamplingKernels = {sample, backpropagate_samples};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
