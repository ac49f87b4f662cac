// The CPU cost model's common terms. It counts cycles of a core with two vector multiply-adds and
// two loads a cycle; only the ratios between instances matter.
#pragma once

#include "core/catalog/instance.hpp"
#include "cpu/data/view.hpp"
#include "cpu/runtime/threads.hpp"

namespace convops::cpu {

inline constexpr double kCyclesPerSecond = 3e9;
inline constexpr double kForkJoinCycles = 4000;
inline constexpr double kSharedCacheBytesPerCycle = 24;

constexpr double real(int64_t value) { return static_cast<double>(value); }

// All of the threads or one: a team that changes size makes OpenMP stop and start its threads.
inline int64_t workers_for(double cycles, const Options& options) {
    return cycles < 3 * kForkJoinCycles ? 1 : options.threads;
}

// The time for `cycles` of work that is dealt out to the crew in equal tasks.
inline double seconds_for(double cycles, const TaskScheduler& scheduler) {
    const double share =
        real(ceil_div(scheduler.tasks(), scheduler.workers())) / real(scheduler.tasks());
    return (cycles * share + (scheduler.workers() > 1 ? kForkJoinCycles : 0)) / kCyclesPerSecond;
}

// For a register tile to do `fmas` multiply-adds on `chains` accumulators, with `loads` loads.
inline double tile_cycles(double fmas, double loads, double chains) {
    constexpr double kLatency = 4;
    return std::max({fmas / 2, loads / 2, kLatency * fmas / chains}) + loads / 16;
}

// For each element of an operand to be converted to or from a block with `dim` in its lanes.
inline double staging_cycles(const Isa& isa, const Tensor& tensor, Dim dim) {
    if (tensor.strides[dim] == 1 || tensor.dims[dim] == 1) return 1.5 / real(isa.lanes);
    const bool transposes = std::ranges::find(tensor.strides, 1) != tensor.strides.end();
    return transposes ? 6 / real(isa.lanes) : 1.5;
}

// The share of an axis's taps that is off the padding, roughly.
inline double share_off_padding(const Axis& axis) {
    const auto lost = [&](int64_t pad) {
        const double padding = real(std::clamp<int64_t>(pad, 0, axis.extent()));
        return padding * (padding / real(axis.dilation) + 1) / (2 * real(axis.stride));
    };
    const double all = real(axis.out) * real(axis.kernel);
    return std::max(1 - (lost(axis.pad) + lost(axis.pad_end)) / all, 1 / real(axis.kernel));
}

// Weights that are too many for the shared cache come from memory.
inline double weight_bytes_per_cycle(int64_t bytes) {
    constexpr int64_t kSharedCacheBytes = 16 << 20;
    return bytes > kSharedCacheBytes ? kSharedCacheBytesPerCycle / 4 : kSharedCacheBytesPerCycle;
}

inline double streaming_cycles(const Tensor& tensor) {
    return real(tensor.size() * size_of(tensor.dtype)) / kSharedCacheBytesPerCycle;
}

}  // namespace convops::cpu
