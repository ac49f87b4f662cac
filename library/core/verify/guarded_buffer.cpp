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

// The pattern has a period of two bytes, and `bytes` of a buffer may begin or end inside one.
std::byte poison_at(int64_t offset) {
    return std::bit_cast<std::array<std::byte, 2>>(GuardedBuffer::kPoison)[offset & 1];
}

std::span<uint16_t> whole_words(std::byte* buffer, Range bytes) {
    const Range words{ceil_div(bytes.begin, 2), bytes.end / 2};
    return {reinterpret_cast<uint16_t*>(buffer) + words.begin, static_cast<size_t>(words.size())};
}

bool all_poison(std::byte* buffer, Range bytes) {
    if (bytes.empty()) return true;
    unsigned difference = 0;
    for (const uint16_t word : whole_words(buffer, bytes)) {
        difference |= word ^ GuardedBuffer::kPoison;
    }
    return difference == 0 && buffer[bytes.begin] == poison_at(bytes.begin) &&
           buffer[bytes.end - 1] == poison_at(bytes.end - 1);
}

}  // namespace

GuardedBuffer::GuardedBuffer(const Device& device, Range span, int64_t misalignment)
    : origin_(kGuard + round_up(-span.begin, kLine) + misalignment),
      bytes_(origin_ + span.end + kGuard),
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
    const Range range{origin_ + offset, origin_ + offset + bytes};
    if (range.empty()) return;
    std::ranges::fill(whole_words(host_, range), kPoison);
    for (const int64_t edge : {range.begin, range.end - 1}) host_[edge] = poison_at(edge);
}

bool GuardedBuffer::is_poisoned(Range except) const {
    return all_poison(host_, {0, origin_ + except.begin}) &&
           all_poison(host_, {origin_ + except.end, bytes_});
}

}  // namespace convops::core
