#include "gpu/runtime/launch.hpp"

#include "core/base/error.hpp"

namespace convops::gpu {
namespace {

// Stands for the stream and every buffer of a rehearsal. Nothing reads or writes it.
alignas(kWorkspaceAlignment) std::byte stand_in;

class DeviceLaunch final : public Launch {
public:
    DeviceLaunch(const Instance& instance, const Request& request)
        : ordinal_(request.hardware.gpu.ordinal), launch_(instance.prepare(request)) {
        if (request.problem.result().size() == 0 && !request.options.packed_weights) return;
        const DeviceScope scope(ordinal_);
        const Queue rehearsal{.stream = &stand_in};
        if (Requirements requirements;
            instance.check(request, requirements) && requirements.packed_bytes > 0) {
            launch_->pack(&stand_in, &stand_in, rehearsal);
        }
        if (request.problem.result().size() == 0) return;
        Buffers buffers;
        for (const Slot& slot : kSlots) {
            if ((request.problem.*slot.tensor).present()) buffers.*slot.buffer = &stand_in;
        }
        launch_->run(buffers, &stand_in, rehearsal);
    }

    void pack(const void* weights, void* packed, const Queue& queue) const override {
        const DeviceScope scope(ordinal_);
        launch_->pack(weights, packed, queue);
    }

    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const override {
        const DeviceScope scope(ordinal_);
        launch_->run(buffers, workspace, queue);
    }

private:
    int32_t ordinal_;
    std::unique_ptr<Launch> launch_;
};

class DeviceInstance final : public Instance {
public:
    explicit DeviceInstance(std::unique_ptr<Instance> instance)
        : Instance(instance->id()), instance_(std::move(instance)) {}

    Verdict check(const Request& request, Requirements& requirements) const override {
        return instance_->check(request, requirements);
    }

    std::unique_ptr<Launch> prepare(const Request& request) const override {
        return std::make_unique<DeviceLaunch>(*instance_, request);
    }

private:
    std::unique_ptr<Instance> instance_;
};

}  // namespace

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

bool is_rehearsal(const Queue& queue) { return queue.stream == &stand_in; }

std::unique_ptr<Instance> bind_to_device(std::unique_ptr<Instance> instance) {
    return std::make_unique<DeviceInstance>(std::move(instance));
}

}  // namespace convops::gpu
