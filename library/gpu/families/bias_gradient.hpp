#pragma once
#include "core/instance.hpp"
#include "gpu/kernel.hpp"
namespace convops::gpu {
struct BiasGradient {
    explicit BiasGradient(const Request&) {}
    double seconds() const { return 0; }
    int64_t workspace_bytes() const { return 0; }
    void run(const Buffers&, std::byte*, const Queue&) const {}
};
}  // namespace convops::gpu
