#include "core/verify/cold_timer.hpp"

#include <cstring>

namespace convops::core {
namespace {

constexpr int64_t kCopyAlignment = 256;  // bytes
constexpr int64_t kMaxRingBytes = 64 << 20;

Range weights_span(const Problem& problem, const Plan& plan) {
    if (plan.packed_bytes() > 0) return {0, plan.packed_bytes()};
    return problem.reads_weights() ? problem.w.byte_span() : Range{};
}

int64_t count_copies(const Device& device, int64_t copy_bytes, int64_t threads) {
    if (!device.is_cpu() || copy_bytes == 0) return 1;
    const int64_t cache_bytes = threads * device.info().hardware.cpu.l2_bytes;
    return ceil_div(std::min(2 * cache_bytes, kMaxRingBytes), copy_bytes);
}

}  // namespace

ColdTimer::ColdTimer(const Device& device, const Problem& problem, TestBench::Entry entry,
                     int64_t threads)
    : device_(device),
      entry_(std::move(entry)),
      span_(weights_span(problem, entry_.plan)),
      stride_bytes_(round_up(span_.size(), kCopyAlignment)),
      copies_(count_copies(device, stride_bytes_, threads)),
      ring_(device, {0, copies_ > 1 ? copies_ * stride_bytes_ : 0}) {
    if (copies_ == 1) return;
    const auto* lowest = static_cast<const std::byte*>(entry_.buffers.w) + span_.begin;
    for (int64_t copy = 0; copy < copies_; ++copy) {
        std::memcpy(ring_.device() + copy * stride_bytes_, lowest, span_.size());
    }
}

double ColdTimer::time(int64_t repeats) {
    Buffers buffers = entry_.buffers;
    const auto run = [&](void* stream) {
        if (copies_ > 1) buffers.w = ring_.device() + next_ * stride_bytes_ - span_.begin;
        next_ = (next_ + 1) % copies_;
        entry_.plan.run(buffers, entry_.workspace.device(), entry_.plan.workspace_bytes(), stream);
    };
    return device_.time(run, repeats) / static_cast<double>(repeats);
}

}  // namespace convops::core
