// A GPU instance: one that lists its launches.
#pragma once

#include "gpu/runtime/launch_list.hpp"

namespace convops::gpu {

class GpuInstance : public Instance {
public:
    using Instance::Instance;

    // The plan runs on its own device, whichever is current.
    std::unique_ptr<Launch> prepare(const Request& request) const final;

    // Asked only after check has accepted: the first if the result has elements, and the second if
    // the instance packs weights.
    virtual void list(const Request& request, const Launches& launches) const = 0;
    virtual void list_packing(const Request& request, const Launches& launches) const = 0;
};

// A family is as core::InstanceOf describes it, but in place of run and pack it has
//     void list(const Launches&) const;
//     void list_packing(const Launches&) const;    // if it packs
template <class Family>
class GpuInstanceOf final : public GpuInstance {
public:
    using Config = typename Family::Config;

    GpuInstanceOf(InstanceId id, const Config& config)
        : GpuInstance(std::move(id)), config_(config) {}

    Verdict check(const Request& request, Requirements& requirements) const override {
        if (const Verdict verdict = Family::check(request, config_); !verdict) return verdict;
        const Family family(request, config_);
        Verdict verdict = accept();
        if constexpr (requires { family.check_blocking(); }) verdict = family.check_blocking();
        if (verdict) requirements = family.requirements();
        return verdict;
    }

    void list(const Request& request, const Launches& launches) const override {
        Family(request, config_).list(launches);
    }

    void list_packing(const Request& request, const Launches& launches) const override {
        if constexpr (requires { &Family::list_packing; }) {
            Family(request, config_).list_packing(launches);
        }
    }

private:
    Config config_;
};

}  // namespace convops::gpu
