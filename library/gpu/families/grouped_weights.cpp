#include "gpu/families/grouped_weights.hpp"

namespace convops::gpu {
namespace {

WeightMap map_of(const Problem& problem, bool in_fastest) {
    const GroupShape group(problem);
    return {.size = static_cast<int>(problem.w.size()),
            .in_fastest = in_fastest,
            .channels = Divisor(group.out * problem.groups),
            .in_per_group = Divisor(group.in),
            .out_per_group = Divisor(group.out),
            .kernel_h = Divisor(problem.axes[1].kernel),
            .kernel_w = Divisor(problem.axes[2].kernel),
            .backward = problem.writes_x()};
}

}  // namespace

Verdict check_grouped(const Problem& problem) {
    constexpr int64_t kMostWeightsPerTap = 32 * int64_t{32};  // of one group; beyond, a GEMM wins
    constexpr int64_t kMostWeights = kMaxBlocks * kSumsPerBlock;
    const GroupShape group(problem);
    if (group.in * group.out > kMostWeightsPerTap) {
        return refuse("is for narrow groups, not {} channels to {}", group.in, group.out);
    }
    if (problem.w.size() > kMostWeights) return refuse("needs at most {} weights", kMostWeights);
    if (problem.kind == Kind::kConvBwdWeight && problem.batch() == 0) {
        return refuse("needs a batch that is not empty");
    }
    for (const Axis& axis : problem.axes) {
        if (problem.writes_x() && axis.stride > kMaxSlidingPhases) {
            return refuse("needs a stride ({}) of at most {}", axis.stride, kMaxSlidingPhases);
        }
    }
    return check_positions(problem);
}

PackedGroups::PackedGroups(const Request& request, bool for_matrix_units)
    : problem_(request.problem),
      packs_each_run_(!request.options.packed_weights),
      for_matrix_units_(for_matrix_units),
      dtype_(for_matrix_units ? problem_.dtype() : DType::kF32) {}

Needs PackedGroups::needs(double seconds) const {
    constexpr int64_t kFormat = 0x67726f7570;  // tells these formats from other families'
    return {.seconds = seconds + (packs_each_run_ ? kLaunchSeconds : 0),
            .packed_bytes = problem_.w.size() * size_of(dtype_),
            .packed_format = packed_format_id(problem_, {kFormat, for_matrix_units_ ? 1 : 0})};
}

void PackedGroups::pack(const void* weights, void* packed, const Queue& queue) const {
    const Kernel<PackGroupedParams> kernel = pack_grouped_kernel();
    launch(kernel, {ceil_div(problem_.w.size(), kernel.threads)},
           {map_of(problem_, for_matrix_units_),
            {const_cast<void*>(weights), problem_.w.strides},
            problem_.dtype(),
            packed,
            dtype_},
           queue);
}

PartialGradients::PartialGradients(const Request& request, int64_t splits)
    : problem_(request.problem), gpu_(request.hardware.gpu), splits_(splits), bias_(request) {}

int64_t PartialGradients::bytes() const {
    return round_up(splits_ * problem_.w.size() * size_of(DType::kF32), kWorkspaceAlignment);
}

Needs PartialGradients::needs(double seconds) const {
    const Effort sum{
        .bytes = 2 * real(bytes()),
        .threads = ceil_div(problem_.w.size(), kSumsPerBlock) * sum_partials_kernel().threads,
        .instructions = 60};
    return {.seconds = seconds + launch_seconds(gpu_, sum) + bias_.seconds(),
            .workspace_bytes = bytes() + bias_.workspace_bytes()};
}

void PartialGradients::finish(const Buffers& buffers, std::byte* workspace,
                              const Queue& queue) const {
    const Kernel<SumPartialsParams> kernel = sum_partials_kernel();
    launch(kernel,
           {.blocks = ceil_div(problem_.w.size(), kSumsPerBlock),
            .shared_bytes = kernel.threads * size_of(DType::kF32)},
           {.map = map_of(problem_, false),
            .partials = reinterpret_cast<const float*>(workspace),
            .splits = static_cast<int>(splits_),
            .weights = view_of(problem_.w, buffers.w),
            .addend = view_of(problem_.addend, buffers.addend),
            .dtype = problem_.dtype(),
            .epilogue = problem_.epilogue},
           queue);
    bias_.run(buffers, workspace + bytes(), queue);
}

}  // namespace convops::gpu
