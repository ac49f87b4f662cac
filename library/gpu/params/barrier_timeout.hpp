// How long a Hopper kernel waits at an mbarrier before it traps. The trap turns a broken handshake
// into an error, where it would otherwise hang the device.
#pragma once

#include <cstdint>

namespace convops::gpu {

struct BarrierTimeout {
    // A wait is measured by the timer's low word, which wraps at 4.3 s and so never passes this.
    static constexpr uint32_t kNeverNanoseconds = UINT32_MAX;

    // There is no limit under compute-sanitizer, which slows a kernel without bound.
    static BarrierTimeout of_this_process();

    uint32_t nanoseconds = 4'000'000'000;
};

}  // namespace convops::gpu
