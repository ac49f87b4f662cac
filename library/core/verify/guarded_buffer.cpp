#include "core/verify/guarded_buffer.hpp"

#include <span>

namespace convops::core {
namespace {

constexpr int64_t kLine = 256;

// AddressSanitizer has guards of its own, which catch reads too.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kGuard = 0;
#else
constexpr int64_t kGuard = 4 * kLine;
#endif

std::span<uint16_t> words(std::byte* begin, int64_t bytes) {
    return {reinterpret_cast<uint16_t*>(begin), static_cast<size_t>(bytes / 2)};
}

bool all_poison(std::span<const uint16_t> range) {
    unsigned difference = 0;
    for (const uint16_t word : range) difference |= word ^ GuardedBuffer::kPoison;
    return difference == 0;
}

}  // namespace

GuardedBuffer::GuardedBuffer(const Device& device, Range span, int64_t misalignment)
    : origin_(kGuard + round_up(-span.begin, kLine) + misalignment),
      bytes_(origin_ + round_up(span.end, 2) + kGuard),
      memory_(static_cast<std::byte*>(device.allocate(bytes_)), Release{&device}),
      mirror_(device.is_cpu() ? 0 : bytes_),
      host_(device.is_cpu() ? memory_.get() : mirror_.data()) {
    poison();
}

void GuardedBuffer::upload() const {
    if (!mirror_.empty()) memory_.get_deleter().device->copy(memory_.get(), host_, bytes_, nullptr);
}

void GuardedBuffer::download() const {
    if (!mirror_.empty()) memory_.get_deleter().device->copy(host_, memory_.get(), bytes_, nullptr);
}

void GuardedBuffer::poison(int64_t offset, int64_t bytes) const {
    std::ranges::fill(words(host() + offset, bytes), kPoison);
}

bool GuardedBuffer::is_poisoned(Range except) const {
    const int64_t end = round_up(except.end, 2);
    return all_poison(words(host_, origin_ + except.begin)) &&
           all_poison(words(host() + end, bytes_ - origin_ - end));
}

}  // namespace convops::core
