// The parts that the GPU families' cost models share. The constants come from data sheets and
// published microbenchmarks; tuning replaces every estimate with a measurement.
#pragma once

#include "core/catalog/instance.hpp"
#include "gpu/params/kernel.hpp"

namespace convops::gpu {

inline constexpr double kLaunchSeconds = 2.5e-6;  // from one small kernel's start to the next's
inline constexpr double kLoadLatencyCycles = 600;

constexpr double real(int64_t value) { return static_cast<double>(value); }

inline double bytes_of(const Tensor& tensor) { return real(tensor.size() * size_of(tensor.dtype)); }

// What any instance must move: each operand once.
inline double operand_bytes(const Problem& problem) {
    double bytes = 0;
    for (const Slot& slot : kSlots) bytes += bytes_of(problem.*slot.tensor);
    return bytes;
}

inline double memory_seconds(const GpuHardware& gpu, double bytes) {
    constexpr double kReachableShare = 0.85;
    return bytes / (kReachableShare * gpu.memory_bytes_per_second);
}

// For scalar instructions, counted by thread and spread over the whole device.
inline double instruction_seconds(const GpuHardware& gpu, double instructions) {
    return instructions / (gpu.fma_per_cycle * real(gpu.multiprocessors) * gpu.cycles_per_second);
}

// The blocks that one multiprocessor holds at a time.
inline int64_t resident_blocks(const GpuHardware& gpu, int64_t threads, int64_t shared_bytes,
                               int64_t registers_per_thread) {
    constexpr int64_t kMaxResidentThreads = 2048;
    const int64_t reserved = gpu.shared_bytes_per_multiprocessor % gpu.shared_bytes_per_block;
    return std::max<int64_t>(
        1, std::min(
               {kMaxResidentThreads / threads,
                gpu.shared_bytes_per_multiprocessor / std::max<int64_t>(shared_bytes + reserved, 1),
                gpu.registers_per_multiprocessor / (threads * registers_per_thread)}));
}

}  // namespace convops::gpu
