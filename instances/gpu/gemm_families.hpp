// The implicit GEMMs of the instruction sets that this build has.
#pragma once

#include "gpu/rows.hpp"
#include "gpu/tables.hpp"

namespace convops::gpu {

void add_gemms(Rows& rows);

// The portable one comes first.
PeakKernels peak_kernels();

}  // namespace convops::gpu
