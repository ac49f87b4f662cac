// The GPU instances of one back end, while they are collected.
#pragma once

#include <vector>

#include "gpu/runtime/device.hpp"
#include "gpu/runtime/instance.hpp"

namespace convops::gpu {

inline constexpr std::array kDtypes = {DType::kF32, DType::kF16, DType::kBF16};

struct Rows {
    Backend backend;
    std::vector<std::unique_ptr<GpuInstance>> instances;

    // A null `isa` stands for every device of the back end.
    template <class Family>
    void add(Kind kind, DType dtype, Layout layout, std::string variant,
             const typename Family::Config& config, const char* isa = nullptr) {
        instances.push_back(std::make_unique<GpuInstanceOf<Family>>(
            InstanceId{backend, isa ? isa : portable_isa(backend), kind, dtype, layout,
                       std::move(variant), requires { Family::kIsVersatile; }},
            config));
    }
};

}  // namespace convops::gpu
