// Channels-first and mixed layouts, for any channels-last instance: each activation that is not
// channels-last gets a copy in the workspace that is, transposed before the run or after it.
#pragma once

#include "gpu/runtime/instance.hpp"

namespace convops::gpu {

// The result is named for any layout, with "_relayout" after the variant. It refers to
// `channels_last`, which must outlive it.
std::unique_ptr<GpuInstance> with_relayout(const GpuInstance& channels_last);

}  // namespace convops::gpu
