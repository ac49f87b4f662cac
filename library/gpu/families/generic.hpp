// The safety net: any valid problem, one item to a thread, with no workspace.
#pragma once

#include "generic/evaluators.hpp"
#include "gpu/model/cost.hpp"
#include "gpu/params/generic.hpp"
#include "gpu/runtime/launch_list.hpp"

namespace convops::gpu {

class Generic {
public:
    using Config = Kernel<GenericParams>;
    static constexpr bool kIsVersatile = true;

    static Verdict check(const Request&, const Config&) { return accept(); }

    Generic(const Request& request, const Config& kernel)
        : kernel_(kernel),
          gpu_(request.hardware.gpu),
          plain_weights_(request.problem.w),
          packs_(request.options.packed_weights),
          problem_(packs_ ? generic::with_dense_weights(request.problem) : request.problem),
          items_(generic::items_of(problem_)) {}

    Requirements requirements() const {
        // Each thread waits for its loads one after another, and divides in 64 bits.
        const double instructions = 60 * items_.terms + 1000 * real(items_.count);
        const double chain = items_.terms / real(std::max<int64_t>(items_.count, 1)) *
                             kLoadLatencyCycles / gpu_.cycles_per_second;
        // The surcharge keeps tiny problems, where no estimate means much, on the tuned families.
        return {.seconds = 40 * kLaunchSeconds + chain + instruction_seconds(gpu_, instructions) +
                           memory_seconds(gpu_, 8 * operand_bytes(problem_)),
                .packed_bytes = packs_ ? problem_.w.byte_span().size() : 0,
                .packed_format = packed_format_id(problem_, "generic")};
    }

    void list_packing(const Launches& launches) const {
        const Kernel<RestrideParams> restride = restride_kernel(problem_.w.dtype);
        launches.add(restride, {blocks_for(problem_.w.size(), restride.threads, gpu_)},
                     {plain_weights_, problem_.w}, [](auto& params, const Operands& operands) {
                         params.source = operands.buffers.w;
                         params.target = operands.workspace;
                     });
    }

    void list(const Launches& launches) const {
        launches.add(kernel_, {blocks_for(items_.count, kernel_.threads, gpu_)},
                     {problem_, {}, items_.count}, [](auto& params, const Operands& operands) {
                         params.buffers = operands.buffers;
                     });
    }

private:
    Config kernel_;
    GpuHardware gpu_;
    Tensor plain_weights_;
    bool packs_;
    Problem problem_;
    generic::Items items_;
};

}  // namespace convops::gpu
