#include "cpu/families/conv/depthwise_conv.hpp"

#include "cpu/data/simplify.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict DepthwiseConv::check(const Request& request, const Config&) {
    return check_depthwise(request.problem);
}

TimeBound DepthwiseConv::time_bound(const Request& request, const Config& kernel) {
    if (!check(request, kernel)) return {.may_be_chosen = false};
    return {least_seconds(DepthwiseBox::ideal_cycles(request.problem, kernel, request.hardware.cpu),
                          request)};
}

DepthwiseConv::DepthwiseConv(const Request& request, const Config& kernel)
    : problem_(simplified(request.problem)),
      unproven_(is_unproven(kernel, request.hardware.cpu)),
      packed_format_(packed_format_id(request.problem, "depthwise", {kernel.shape.nr})),
      op_(problem_, kernel, request.hardware.cpu),
      partition_(work(kernel, request.hardware.cpu), request) {
    Scratch scratch;
    op_.reserve(scratch, partition_.largest());
    scheduler_ = TaskScheduler(partition_, scratch);
}

// Each extra box reads the rows at its border again. Contiguous channels are best kept together.
Work DepthwiseConv::work(const Config& kernel, const CpuHardware& cpu) const {
    const Tensor& source = problem_.source();
    const Coord& dims = problem_.result().dims;
    const double row_bytes =
        bytes_of(source) / real(source.dims[kN] * source.dims[kD] * source.dims[kH]);
    const double border_bytes =
        row_bytes * real(std::min(problem_.axes[1].extent(), source.dims[kH]) - 1);
    const bool is_interleaved = source.strides[kC] == 1;
    return {.pixels = {.dims = dims,
                       .most = op_.box_pixels(),
                       .least = std::min(dims[kW], kernel.shape.mr) * kernel.shape.height,
                       .row_grain = kernel.shape.mr,
                       .reread_bytes = border_bytes + real(op_.packed_bytes())},
            .channels = {.extent = problem_.groups,
                         .grain = kernel.shape.nr,
                         .most = op_.box_channels(),
                         .reread_bytes = is_interleaved ? scatter_bytes(problem_) : 0},
            .cycles = 2 * peak_cycles(problem_, *kernel.isa, cpu) +
                      streaming_cycles(bytes_of(source) + bytes_of(problem_.result()), cpu)};
}

Requirements DepthwiseConv::requirements() const {
    const Coord largest = partition_.largest();
    Requirements requirements = partition_.estimate(op_.cycles(largest), op_.tile_fill(largest));
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    requirements.packed_bytes = op_.packed_bytes();
    requirements.packed_format = packed_format_;
    requirements.unproven = unproven_;
    return requirements;
}

void DepthwiseConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) {
            op_.compute(partition_.task(task).box, buffers, scratch);
        };
    });
}

}  // namespace convops::cpu
