#include "core/base/error.hpp"
#include "gpu/runtime/runtime.hpp"

namespace convops::gpu {

DeviceScope::DeviceScope(int32_t ordinal)
    : previous_(runtime::current_device()), switched_(ordinal != previous_) {
    if (switched_) runtime::set_device(ordinal);
}

DeviceScope::~DeviceScope() {
    try {
        if (switched_) runtime::set_device(previous_);
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the caller's next call reports it
    }
}

}  // namespace convops::gpu
