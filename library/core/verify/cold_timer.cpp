#include "core/verify/cold_timer.hpp"

namespace convops::core {
namespace {

constexpr int64_t kCopyAlignment = 256;  // bytes
constexpr int64_t kMaxRingBytes = 64 << 20;
constexpr int64_t kMaxGpuCopies = 256;

int64_t count_copies(const Device& device, int64_t copy_bytes, int64_t threads) {
    const DeviceInfo& info = device.info();
    if (copy_bytes == 0) return 1;
    if (!device.is_cpu()) {
        return std::min(ceil_div(3 * info.hardware.gpu.l2_bytes, copy_bytes), kMaxGpuCopies);
    }
    return ceil_div(std::min(2 * threads * info.hardware.cpu.l2_bytes, kMaxRingBytes), copy_bytes);
}

}  // namespace

ColdTimer::ColdTimer(const Device& device, const Problem& problem, TestBench::Entry entry,
                     int64_t threads)
    : device_(device), entry_(std::move(entry)) {
    const int64_t packed_bytes = entry_.plan.packed_bytes();
    for (const Slot& slot : kSlots) {
        const bool is_weights = slot.tensor == &Problem::w && problem.reads_weights();
        if (!is_weights && device.is_cpu()) continue;
        rotate(slot.buffer, is_weights && packed_bytes > 0 ? Range{0, packed_bytes}
                                                           : (problem.*slot.tensor).byte_span());
    }
    copies_ = count_copies(device, copy_bytes_, threads);
    if (copies_ == 1) return;
    ring_.reset(static_cast<std::byte*>(device.allocate(copies_ * copy_bytes_)),
                [&device](std::byte* memory) { device.release(memory); });
    fill_ring();
}

// A copy's first element is as aligned as the ring.
void ColdTimer::rotate(void* Buffers::* buffer, Range span) {
    if (span.empty()) return;
    const int64_t offset = copy_bytes_ + (span.begin & (kCopyAlignment - 1));
    rotated_.push_back({buffer, span, offset});
    copy_bytes_ = round_up(offset + span.size(), kCopyAlignment);
}

void ColdTimer::fill_ring() const {
    std::byte* ring = ring_.get();
    for (const auto& [buffer, span, offset] : rotated_) {
        const auto* first = static_cast<const std::byte*>(entry_.buffers.*buffer);
        device_.copy(ring + offset, first + span.begin, span.size(), nullptr);
    }
    for (int64_t filled = 1; filled < copies_; filled *= 2) {
        device_.copy(ring + filled * copy_bytes_, ring,
                     std::min(filled, copies_ - filled) * copy_bytes_, nullptr);
    }
}

double ColdTimer::time(int64_t repeats) {
    // A GPU plays the same runs twice, so fewer than the whole ring would find their copies cached.
    if (!device_.is_cpu()) repeats = round_up(repeats, copies_);
    Buffers buffers = entry_.buffers;
    const auto run = [&](void* stream) {
        for (const auto& [buffer, span, offset] : rotated_) {
            if (ring_) buffers.*buffer = ring_.get() + next_ * copy_bytes_ + offset - span.begin;
        }
        next_ = (next_ + 1) % copies_;
        entry_.plan.run(buffers, entry_.workspace.device(), entry_.plan.workspace_bytes(), stream);
    };
    return device_.time(run, repeats) / static_cast<double>(repeats);
}

}  // namespace convops::core
