#include "cpu/families/stencil/stencil_gradient.hpp"

namespace convops::cpu {

// The last vector of a row is read whole, so y is always staged.
StencilGradient::StencilGradient(const Problem& problem, const Config& kernel,
                                 const CpuHardware& cpu)
    : problem_(problem),
      kernel_(kernel),
      cpu_(cpu),
      x_(problem, isa()),
      y_(isa(), problem.y, {.lanes = kW, .dtype = isa().real_dtype()}, false) {}

// Of one group, in a third of the L2.
int64_t StencilGradient::fitting_pixels() const {
    const int64_t reals = problem_.x_channels_per_group() * ConvGeometry(problem_).spread() +
                          problem_.y_channels_per_group();
    return std::max(cpu_.l2_bytes / 3 / isa().real_bytes() / reals, 4 * isa().lanes);
}

Work StencilGradient::work() const {
    const bool is_interleaved = problem_.x.strides[kC] == 1;
    const int64_t groups = std::clamp<int64_t>(
        is_interleaved ? kMaxLanes : fitting_pixels() / 2 / problem_.y.plane_size(), 1,
        problem_.groups);
    return {.channels = {.extent = problem_.groups,
                         .grain = is_interleaved ? groups : 1,
                         .most = groups},
            .cycles = 2 * peak_cycles(problem_, isa(), cpu_) +
                      streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)};
}

int64_t StencilGradient::chunk_pixels(const Partition& partition) const {
    const int64_t halo_rows = std::min(problem_.axes[1].extent() - 1, problem_.y.dims[kH]);
    return std::max(
        {fitting_pixels() / partition.largest()[kC], halo_rows * problem_.y.dims[kW], isa().lanes});
}

void StencilGradient::reserve(Scratch& scratch, const Partition& partition, const Coord& chunk) {
    Coord sizes = chunk;
    sizes[kC] = block_groups_ = partition.largest()[kC];
    x_.reserve(scratch, sizes);
    sizes[kC] *= problem_.y_channels_per_group();
    y_.reserve(scratch, sizes);
    scratch.reserve_reals(isa(), kMaxLanes);  // for the last vector
}

Cycles StencilGradient::cycles(const Partition& partition, Coord chunk, int64_t chunks) const {
    constexpr double kGradientLineCycles = 2;  // for each term
    chunk[kC] = block_groups_;
    const double terms = real(problem_.w.size());
    const double rows = real(pixel_count(problem_.y.dims)) / real(chunk[kW]);
    constexpr double kVectorLoads = 1.5;  // one that straddles two cache lines counts twice
    const double vector_cycles = kVectorLoads / cpu_.loads_per_cycle;
    double y_cycles = y_.cycles(real(problem_.y.size()));
    if (!is_contiguous(problem_.y, kW)) {
        y_cycles *= std::max(real(isa().lanes) / real(problem_.y.channels()), 1.0);
    }
    return {.arithmetic =
                terms * rows *
                (real(ceil_div(chunk[kW], isa().lanes)) * vector_cycles + kGradientLineCycles),
            .setup = rows / real(chunk[kH]) *
                     (terms * kSumLanesCycles + real(problem_.y.channels()) * kKernelCallCycles),
            .staging = real(chunks * partition.channel_parts()) * x_.cycles(chunk) + y_cycles,
            .memory = streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)};
}

void StencilGradient::sum(const Task& task, const Box& chunk, const GradientSums& sums,
                          std::byte* scratch) const {
    if (!sums.accumulate) sums.data.clear(block_sums());
    x_.for_each_part(chunk[kW],
                     [&](Range part) { add(task, chunk.with(kW, part), sums, scratch); });
}

void StencilGradient::add(const Task& task, const Box& chunk, const GradientSums& sums,
                          std::byte* scratch) const {
    const int64_t outputs = problem_.y_channels_per_group();
    const Range groups = task.box[kC];
    AxisPhases phases{};
    for (int a = 0; a < 3; ++a) phases[a] = forward_phase(problem_.axes[a], chunk[kD + a]);
    const auto [x, terms] = x_.fetch(sums.buffers.x, chunk[kN], groups, phases, 1, scratch);
    const Box pixels = chunk.with(kC, {groups.begin * outputs, groups.end * outputs});
    const View y = y_.fetch(View::of(problem_.y, sums.buffers.y), pixels, scratch);
    StencilGradientArgs args{.terms = terms,
                             .count = chunk[kW].size(),
                             .lines = chunk[kH].size(),
                             .source_step = x.strides[kH],
                             .factor_step = y.strides[kH]};
    for_each_row(pixels.with(kH, {chunk[kH].begin, chunk[kH].begin + 1}), [&](Coord at) {
        for (; at[kC] < pixels[kC].end; ++at[kC]) {
            args.sums = (sums.data + (at[kC] - pixels[kC].begin) * std::ssize(args.terms)).data();
            args.source = x.address({at[kN] - chunk[kN].begin, at[kC] / outputs - groups.begin,
                                     at[kD] - chunk[kD].begin});
            args.factors = y.address(at);
            kernel_.run(args);
        }
    });
}

void StencilGradient::finish(const Task& task, const GradientSums& sums) const {
    const int64_t outputs = problem_.y_channels_per_group();
    const Box box = Box::whole(problem_.w.dims)
                        .with(kN, {task.box[kC].begin * outputs, task.box[kC].end * outputs});
    sums.output.finish(isa(), View::planar(sums.data, box), box);
}

}  // namespace convops::cpu
