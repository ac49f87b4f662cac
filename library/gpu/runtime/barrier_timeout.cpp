#include "gpu/params/barrier_timeout.hpp"

#include "platform/process.hpp"

namespace convops::gpu {

BarrierTimeout BarrierTimeout::of_this_process() {
    // compute-sanitizer gives its target one of these variables, depending on its version.
    const bool is_sanitized = platform::is_switched_on("NV_SANITIZER_INJECTION_PORT_BASE") ||
                              platform::is_switched_on("NV_SANITIZER_INJECTION_PORT_RANGE_BEGIN");
    return is_sanitized ? BarrierTimeout{kNeverNanoseconds} : BarrierTimeout{};
}

}  // namespace convops::gpu
