// The GPU catalogs of a build that has none.
#include "gpu/families.hpp"

namespace convops::gpu {

void add_instances(core::Catalog&) {}

bool has_backend(core::Backend) { return false; }

int64_t count_gpus(core::Backend) { return 0; }

std::shared_ptr<const core::Device> open_gpu(core::Backend, int64_t) { return nullptr; }

}  // namespace convops::gpu
