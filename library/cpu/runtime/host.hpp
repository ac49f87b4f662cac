// What the operating system says of this machine, and of this process's share of it.
#pragma once

#include <string>
#include <string_view>

#include "core/runtime/device.hpp"

namespace convops::cpu {

bool host_has(std::string_view isa);
std::string host_model();
core::Hardware host_hardware();

// The least of the affinity mask, the cgroup's quota and OpenMP's own default.
int64_t host_threads();

// The lesser of physical memory and the cgroup's limit.
int64_t host_memory_bytes();

}  // namespace convops::cpu
