// The GPU catalogs and devices of this build.
#pragma once

#include "core/catalog/catalog.hpp"

namespace convops::gpu {

// Does not start the GPU runtime.
void add_instances(core::Catalog& catalog);

bool has_backend(core::Backend backend);

// For a back end that the build has.
int64_t count_gpus(core::Backend backend);
std::shared_ptr<const core::Device> open_gpu(core::Backend backend, int64_t index);

}  // namespace convops::gpu
