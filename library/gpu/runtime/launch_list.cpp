#include "gpu/runtime/launch_list.hpp"

namespace convops::gpu {

void LaunchList::run(Buffers buffers, std::byte* workspace, const Queue& queue) const {
    for (const Slot& slot : kSlots) {
        if (!(problem_.*slot.tensor).present()) buffers.*slot.buffer = nullptr;
    }
    for (const auto& [frame, start] : entries_) {
        Operands operands{problem_, buffers, workspace + frame.workspace_start};
        for (const Copy& copy : frame.copies) {
            operands.buffers.*copy.buffer = workspace + copy.offset;
        }
        start(operands, queue);
    }
}

Launches Launches::after(int64_t bytes) const {
    Launches later = *this;
    later.frame_.workspace_start += round_up(bytes, kWorkspaceAlignment);
    return later;
}

Launches Launches::with_copy(void* Buffers::* buffer, int64_t bytes) const {
    Launches later = after(bytes);
    later.frame_.copies.push_back({buffer, frame_.workspace_start});
    return later;
}

}  // namespace convops::gpu
