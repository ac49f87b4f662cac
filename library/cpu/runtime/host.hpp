// What the operating system says of this machine, and of this process's share of it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace convops::cpu {

// The fields of the first processor in /proc/cpuinfo.
std::map<std::string, std::string> read_cpuinfo();

// The first processor's data cache of that level, if the system lists one.
std::optional<int64_t> host_cache_bytes(int level);

// The processors' worth of time that the cgroup grants, if it has a quota. Tests give another root.
std::optional<int64_t> cgroup_cpu_quota(const std::string& root = "");

// The least of the affinity mask, the cgroup's quota, and OpenMP's default and limit.
int64_t host_threads();

// The lesser of physical memory and the cgroup's limit.
int64_t host_memory_bytes();

}  // namespace convops::cpu
