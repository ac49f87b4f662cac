#include "cpu/families/pool/separable_pool.hpp"

namespace convops::cpu {
namespace {

// A gradient spreads a value over a whole plane faster than over each of its rows.
Problem with_whole_planes_as_rows(Problem problem) {
    if (!problem.writes_x() || !is_global(problem) || pixel_stride(problem.x) != 1 ||
        problem.addend.present()) {
        return problem;
    }
    const int64_t size = problem.x.plane_size();
    problem.axes = {Axis{}, Axis{}, Axis{.in = size, .kernel = size}};
    problem.x.dims = {problem.batch(), problem.x.channels(), 1, 1, size};
    problem.x.strides[kW] = 1;
    return problem;
}

}  // namespace

Verdict SeparablePool::check(const Request& request, const Config&) {
    return SeparableBox::check(request.problem);
}

// The kernel rounds whole vectors of channels as it writes them. A maximum of no taps is filled in
// as f32.
Visits SeparablePool::visits() const {
    const auto has_taps = [](const Axis& axis) {
        return axis.window(0).count > 0 && axis.window(axis.out - 1).count > 0 &&
               axis.dilation == 1;
    };
    const bool rounds = config_.lanes == kC && problem_.x.channels() >= isa().lanes &&
                        !problem_.indices.present() && op_.passes().back().writes_results_once() &&
                        (!problem_.is_max_pool() || std::ranges::all_of(problem_.axes, has_taps));
    return rounds ? Visits::kRounded : Visits::kPlain;
}

// Indices are laid out as the values beside them, so both are staged or neither is.
SeparablePool::SeparablePool(const Request& request, const Config& config)
    : problem_(with_whole_planes_as_rows(request.problem)),
      config_(config),
      cpu_(request.hardware.cpu),
      op_(problem_, config),
      input_(isa(), problem_.source(),
             config.lanes == kC ? LocalLayout::as_stored(problem_.source(), isa()) : op_.layout()),
      output_(isa(), problem_, config.lanes, visits(),
              !problem_.indices.present() || problem_.indices.strides == problem_.y.strides),
      partition_(work(), request) {
    const Coord box = partition_.largest();
    Scratch scratch;
    input_.reserve(scratch, pooled_bound(problem_, box));
    output_.reserve(scratch, box);
    op_.reserve(scratch, box);
    scheduler_ = TaskScheduler(partition_, scratch);
}

// A box stays in L2, unless its halo would then be much of it. A first pass that reads in place
// needs neither room nor a halo along its axis.
Work SeparablePool::work() const {
    constexpr int64_t kOwnForEachShared = 2;
    const Tensor& source = problem_.source();
    const Tensor& result = problem_.result();
    int64_t spread = 1;  // the scratch memory for each result
    int64_t least = 1;
    double taps = 0;
    for (int64_t dim = kW, inner = 1; dim >= kD; inner *= result.dims[dim], --dim) {
        const PoolAxis axis(problem_, static_cast<int>(dim - kD));
        taps += real(problem_.axes[dim - kD].most_readers());
        if (input_.in_place() && op_.passes().front().pools(static_cast<Dim>(dim))) continue;
        spread *= ceil_div(axis.source_size(), axis.result_size());
        least =
            std::max(least, inner * std::min(kOwnForEachShared * axis.halo(), axis.result_size()));
    }
    return pooling_work(problem_, config_.lanes, cpu_.l2_bytes / 2 / isa().real_bytes() / spread,
                        least,
                        real(source.size() + result.size()) / real(isa().lanes) * taps +
                            streaming_cycles(bytes_of(source) + bytes_of(result), cpu_));
}

Requirements SeparablePool::requirements() const {
    const Tensor& result = problem_.result();
    const auto elements = [](const Coord& sizes) { return real(pixel_count(sizes) * sizes[kC]); };
    const Coord box = partition_.largest();
    const double boxes = real(result.size()) / elements(box);
    Cycles cycles = op_.cycles(box, boxes);
    cycles.staging =
        input_.cycles(boxes * elements(pooled_bound(problem_, box))) + output_.cycles();
    cycles.memory = streaming_cycles(bytes_of(problem_.source()) + bytes_of(result), cpu_);
    if (problem_.indices.present()) {
        cycles.staging +=
            2 * real(result.size()) * staging_cycles(isa(), problem_.indices, config_.lanes);
    }
    Requirements requirements = partition_.estimate(cycles);
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    return requirements;
}

void SeparablePool::compute(const Box& box, const Buffers& buffers, const OutputViews& views,
                            std::byte* scratch) const {
    const OutputBox output = output_.open(views, box, scratch);
    const View operand = View::of(problem_.source(), buffers.source(problem_));
    const View source = input_.fetch(operand, pooled_by(problem_, box), scratch);
    const View indices = View::of(problem_.indices, buffers.indices);
    const View found =
        op_.pool(source, output.sums(), box, scratch, output_.in_place() ? indices : View{});
    output.finish();
    if (problem_.indices.present() && !output_.in_place()) unstage(isa(), found, indices, box);
}

void SeparablePool::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    const OutputViews views(problem_, buffers);
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) {
            compute(partition_.task(task).box, buffers, views, scratch);
        };
    });
}

}  // namespace convops::cpu
