// What a build is made of. Core only declares these; library/build.cpp defines them.
#pragma once

#include "core/catalog/catalog.hpp"

namespace convops::core {

const Catalog& built_catalog();

// The devices of a back end that can be opened; 0 if it is not built or has no driver.
int64_t count_devices(Backend backend);

// Fails with Status::kNoDevice, and the reason, if there is no such device.
std::shared_ptr<const Device> open_device(Backend backend, int64_t index);

}  // namespace convops::core
