// Copies a tensor between the caller's strides and dense channels-last ones.
#pragma once

#include "gpu/families/direct.hpp"
#include "gpu/params/transpose.hpp"

namespace convops::gpu {

class LayoutCopy {
public:
    enum class Way { kToChannelsLast, kFromChannelsLast };

    // The tensor as it is in the workspace.
    static Tensor channels_last(Tensor tensor);

    // Dense planes are transposed by tiles. Any other strides take a slower copy, which does not
    // serve indices.
    static bool can_copy(const Tensor& given);

    LayoutCopy(const Tensor& given, Way way, const Options& options);
    double seconds(const GpuHardware& gpu) const;

    // Between that buffer and the start of the workspace.
    void list(void* Buffers::* buffer, const GpuHardware& gpu, const Launches& launches) const;

private:
    Tensor given_;
    Way way_;
    const TransposeKernel* transpose_ = nullptr;
    TransposeParams params_{};
    int64_t blocks_ = 0;
};

}  // namespace convops::gpu
