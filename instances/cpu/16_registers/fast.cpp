// Fast algorithms for instruction sets with 16 vector registers: AVX2 and the baseline.
#include "cpu/kernels/fast/add_pipe.hpp"
#include "cpu/kernels/fast/balance.hpp"
#include "cpu/kernels/fast/fft.hpp"
#include "cpu/kernels/fast/spectrum_product.hpp"
#include "cpu/kernels/fast/toom_cook.hpp"

namespace convops::cpu::CONVOPS_ISA {

// clang-format off
extern constinit const FastKernels kFastKernels = {
    .transforms = kAxisTransforms,
    // Rows by vectors of channels.
    .add_pipe = table<
        AddPipe<GemmTile{.mr = 3, .vectors = 2}>>,
    .embedded_add_pipe = {},
    .balance_rows = balance_rows,
    .balance_columns = balance_columns,
    // Blocks by channels.
    .fft = fft_kernels(describe<SpectrumProduct<2, 2>>()),
};
// clang-format on

}  // namespace convops::cpu::CONVOPS_ISA
