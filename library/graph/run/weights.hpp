// One layer's constant weights, in the packed formats that the plans of a graph share.
#pragma once

#include <mutex>

#include "core/runtime/plan.hpp"
#include "graph/ir/constant.hpp"

namespace convops::graph {

// Memory on a device, which it keeps alive.
using DeviceMemory = std::shared_ptr<void>;

DeviceMemory allocate_on(const std::shared_ptr<const Device>& device, int64_t bytes);

// The data itself for the CPU, else a copy on the device.
DeviceMemory share_with(const std::shared_ptr<const Device>& device, std::shared_ptr<void> data,
                        int64_t bytes);

// Cuts small blocks out of large allocations, which the host can put on huge pages.
class Slabs {
public:
    explicit Slabs(std::shared_ptr<const Device> device) : device_(std::move(device)) {}

    // The block keeps its slab alive, but has a use count of its own.
    DeviceMemory allocate(int64_t bytes);

private:
    std::shared_ptr<const Device> device_;
    DeviceMemory slab_;
    int64_t used_bytes_ = 0;  // of the slab
    int64_t total_bytes_ = 0;
};

struct PlannedLayer {
    std::shared_ptr<const Plan> plan;
    DeviceMemory packed_weights{};
};

// Safe to use from many threads.
class Weights {
public:
    // The formats that one device holds at once, unless an instance is named.
    static constexpr int64_t kMaxFormats = 3;

    Weights(const std::shared_ptr<Constant>& values, DType dtype);
    Weights(const std::shared_ptr<RawConstant>& raw, DType dtype)
        : count_(std::ssize(*raw) / size_of(dtype)), dtype_(dtype), plain_(raw, raw->data()) {}

    // The problem's weights must be dense and channels-first. `given` spares the choice.
    PlannedLayer plan(const Context& context, std::shared_ptr<const ResolvedProblem> resolved,
                      const Options& options, const std::optional<Choice>& given, Slabs& slabs);

    // On the host. Null once a plan has packed them so that they can be unpacked.
    const void* plain() const { return plain_.get(); }

    // Null unless they are packed already as the plan takes them.
    DeviceMemory packed_for(const Device& device, const Plan& plan);

private:
    struct Packed {
        std::shared_ptr<const Device> device;
        std::shared_ptr<const ResolvedProblem> problem;  // with the next two, what packed it
        Options options;
        Choice choice;
        DeviceMemory memory{};
        bool can_be_unpacked = false;
    };

    const Packed* find(const Device& device, const Candidate& candidate) const;
    bool is_full(const Device& device, bool counting_unused) const;
    Choice choose(const Context& context, const Problem& problem, const Options& options) const;
    DeviceMemory pack(const Context& context, const Plan& plan, Packed format, Slabs& slabs);
    std::shared_ptr<void> unpack(const Packed& packed, const Context& context) const;

    int64_t count_;
    DType dtype_;
    std::mutex mutex_;
    std::shared_ptr<void> plain_;  // on the host; null while a packed copy can give them back
    std::vector<Packed> packed_;   // the oldest first
};

}  // namespace convops::graph
