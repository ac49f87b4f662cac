// Memory for a test bench: on the device, mirrored on the host, between guards, and filled with a
// pattern that is NaN in every floating-point type.
#pragma once

#include <memory>
#include <vector>

#include "core/runtime/device.hpp"

namespace convops::core {

class GuardedBuffer {
public:
    // Holds the bytes `span` around an origin, which is `misalignment` bytes past a 256-byte line.
    GuardedBuffer(const Device& device, Range span, int64_t misalignment = 0);

    std::byte* host() const { return host_ + origin_; }
    std::byte* device() const { return memory_.get() + origin_; }

    void upload() const;
    void download() const;

    // On the host: writes the pattern over `bytes` at `offset` from the origin, or over everything.
    void poison(int64_t offset, int64_t bytes) const;
    void poison() const { poison(-origin_, bytes_); }

    // On the host: whether all but the bytes `except` hold the pattern.
    bool is_poisoned(Range except = {}) const;

    static constexpr uint16_t kPoison = 0xfffd;

private:
    struct Release {
        const Device* device;
        void operator()(std::byte* memory) const { device->release(memory); }
    };

    int64_t origin_;
    int64_t bytes_;
    std::unique_ptr<std::byte, Release> memory_;
    std::vector<std::byte> mirror_;  // empty on the CPU
    std::byte* host_;
};

}  // namespace convops::core
