// The warp-wide matrix instructions. The whole warp must call each, and test/emulator/layouts.hpp
// says which lane holds what.
//
// NVIDIA, from sm_80 on:
//   load_matrices<Transposed>(at)    ldmatrix: four 8x8 matrices; lane i gives the place of row i
//   mma<T>(sums, a, b)               16x8 sums += 16 rows by 8 columns of 32 bytes; float is TF32
//   round_to_tf32(bits)              to nearest, with ties as the chip likes; mma itself would
//   truncate
// AMD:
//   mfma<T>(sums, a, b)              CDNA, 64 lanes: 16x16 sums of 4 * kMfmaTerms<T> terms, or
//                                    with 16 sums to a lane, 32x32 of half as many terms
//   mfma_flushes_subnormals()        whether mfma takes subnormal 16-bit operands as zero
//   wmma<T>(sums, a, b)              RDNA, 32 lanes: 16x16 sums of 16 terms. A lane gives all 16
//                                    on RDNA3, and 8 on RDNA4
//
// With 8-bit codes the sums are s32, and wrap. T is then a's type, and b is s8. AMD's take only s8,
// and mfma only as 32x32.
//
// T may be an Fp8 where has_exact_fp8(), again with mfma only as 32x32. It may also on Ada, whose
// sums of fp8 are truncated to 14 bits.
#pragma once

#include "gpu/platform/fp8_primitives.hpp"

namespace convops::gpu {

template <class T>
inline constexpr int kMfmaTerms = sizeof(T) == 4 ? 1 : 8 / sizeof(T);

}  // namespace convops::gpu

#ifdef CONVOPS_GPU_EMULATED
#include "emulator/matrix.hpp"
#elif defined(CONVOPS_GPU_HIP)
#include "gpu/platform/hip_matrix.hpp"
#else
#include "gpu/platform/cuda_matrix.hpp"
#endif
