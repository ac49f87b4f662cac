#include "cpu/families/stencil/stencil_conv.hpp"

#include "cpu/data/simplify.hpp"
#include "cpu/data/staging.hpp"

namespace convops::cpu {

Verdict StencilConv::check(const Request& request, const Config& kernel) {
    const int64_t outputs = request.problem.result().channels() / request.problem.groups;
    if (outputs % kernel.shape.mr != 0) {
        return refuse("needs outputs per group ({}) divisible by {}", outputs, kernel.shape.mr);
    }
    return WindowPlanes::check(request.problem);
}

// Simplifying keeps a row that has a window, and so the cost of storing along it.
TimeBound StencilConv::time_bound(const Request& request, const Config& kernel) {
    const Problem& problem = request.problem;
    if (!check(request, kernel)) return {.may_be_chosen = false};
    if (problem.writes_x() || problem.axes[2].kernel == 1) return {};
    const CpuHardware& cpu = request.hardware.cpu;
    const Cycles cycles{
        .arithmetic = peak_cycles(problem, *kernel.isa, cpu),
        .staging = real(problem.y.size()) * staging_cycles(*kernel.isa, problem.y, kW),
        .memory = streaming_cycles(least_source_bytes(problem) + bytes_of(problem.y), cpu)};
    return {least_seconds(cycles, request)};
}

StencilConv::StencilConv(const Request& request, const Config& kernel)
    : problem_(simplified(request.problem)),
      kernel_(kernel),
      cpu_(request.hardware.cpu),
      geometry_(problem_),
      packed_format_(packed_format_id(request.problem, "stencil", {kernel.shape.mr})),
      planes_(problem_, isa()),
      partition_(work(), request) {
    Scratch scratch;
    planes_.reserve(scratch, partition_.largest());
    sums_ = scratch.reserve_reals(isa(), sum_count(partition_.largest()) + kMaxLanes);
    scheduler_ = TaskScheduler(partition_, scratch);
}

int64_t StencilConv::sum_count(const Coord& box) const {
    const Coord sizes = planes_.plane_sizes(box);
    return box[kN] * box[kC] * geometry_.result_per_group *
           round_up(sizes[kD] * sizes[kH] * sizes[kW], kMaxLanes);
}

// A box stays in L2, but has at least as many rows as its windows add. Interleaved channels are
// staged together.
Work StencilConv::work() const {
    const Coord& dims = problem_.result().dims;
    const int64_t group_reals =
        geometry_.source_per_group * geometry_.spread() + geometry_.result_per_group;
    const int64_t fitting =
        std::max(cpu_.l2_bytes / 3 / isa().real_bytes() / group_reals, kernel_.shape.nr);
    constexpr int64_t kPageBytes = 4096;
    const int64_t least_run = planes_.lies_in_planes() ? 2 * kPageBytes / isa().real_bytes() : 0;
    const bool is_interleaved = geometry_.source.strides[kC] == 1;
    const int64_t groups = std::clamp<int64_t>(
        is_interleaved ? kMaxLanes : fitting / 2 / problem_.result().plane_size(), 1,
        problem_.groups);
    const int64_t halo_rows = std::min(problem_.axes[1].extent() - 1, dims[kH]);
    const double halo_bytes =
        bytes_of(geometry_.source) * real(halo_rows) / real(dims[kN] * dims[kD] * dims[kH]);
    return {
        .pixels = {.dims = dims,
                   .most = std::max({fitting / groups, halo_rows * dims[kW], least_run}),
                   .least = kernel_.shape.nr,
                   .row_grain = kMaxLanes,
                   .reread_bytes = halo_bytes},
        .channels = {.extent = problem_.groups,
                     .grain = is_interleaved ? groups : 1,
                     .most = groups},
        .cycles = 2 * peak_cycles(problem_, isa(), cpu_) +
                  streaming_cycles(bytes_of(geometry_.source) + bytes_of(problem_.result()), cpu_)};
}

Requirements StencilConv::requirements() const {
    const Tensor& result = problem_.result();
    const Coord box = partition_.largest();
    const Coord sizes = planes_.plane_sizes(box);
    const double boxes =
        real(result.size()) / real(pixel_count(box) * box[kC] * geometry_.result_per_group);
    double phases = 1;
    for (const GeometryAxis& axis : geometry_.axes) phases *= real(axis.phase_count());
    const double rows = real(kernel_.shape.mr);
    const double runs = boxes * real(box[kN] * box[kC] * geometry_.result_per_group) / rows;
    const int64_t spare_rows = sizes[kH] - ceil_div(box[kH], geometry_.axes[1].phase_count());
    const int64_t planes = ceil_div(box[kD], geometry_.axes[0].phase_count());
    const double vectors =
        real(ceil_div((planes * sizes[kH] - spare_rows) * sizes[kW], isa().lanes));
    const double tile = vectors / std::ceil(vectors / real(kernel_.vectors()));
    // A load that straddles two cache lines counts twice.
    const double straddling = real(isa().lanes * isa().real_bytes()) / real(kCacheLineBytes);
    const TileStep step{rows * tile, tile * (1 + straddling) + rows + 2, rows * tile};
    const double terms = real(geometry_.source_per_group * problem_.taps());
    double store_cycles = staging_cycles(isa(), result, kW) +
                          (problem_.has_epilogue() ? 2 : 1) * kCopyVectorCycles / real(isa().lanes);
    if (!is_contiguous(result, kW)) {
        store_cycles *= narrowness(isa(), result, box[kC] * geometry_.result_per_group);
    } else if (geometry_.axes[2].phase_count() > 1) {
        store_cycles = kGatherElementCycles;
    }
    Requirements requirements = partition_.estimate(
        {.arithmetic = runs * vectors / tile * terms * step.cycles(kernel_, cpu_),
         .setup = runs * phases * kKernelCallCycles + boxes * terms * kRowStartCycles,
         .staging = boxes * phases * planes_.cycles(box) +
                    real(result.size()) * (store_cycles + kRowStartCycles / real(box[kW])),
         .memory = streaming_cycles(bytes_of(geometry_.source) + bytes_of(result), cpu_)});
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    requirements.packed_bytes = problem_.w.size() * isa().real_bytes();
    requirements.packed_format = packed_format_;
    return requirements;
}

void StencilConv::pack(const void* weights, void* packed, const Queue&) const {
    const int64_t mr = kernel_.shape.mr;
    const int64_t block_weights = geometry_.source_per_group * problem_.taps() * mr;
    const Coord strides{problem_.taps() * mr, 1, geometry_.tap_index(1, 0, 0) * mr,
                        geometry_.tap_index(0, 1, 0) * mr, mr};
    RealArray to(packed, isa().real_dtype());
    for (int64_t group = 0; group < problem_.groups; ++group) {
        for (int64_t first = 0; first < geometry_.result_per_group;
             first += mr, to = to + block_weights) {
            const Box box = Box::whole(problem_.w.dims)
                                .with(kN, {0, geometry_.source_per_group})
                                .with(kC, {first, first + mr});
            stage(isa(), geometry_.group_weights(problem_.w, weights, group),
                  View::local(to, box, strides), box);
        }
    }
}

// The planes of a source that is read in place are far apart, and memory streams only a few at
// once.
void StencilConv::add_terms(StencilArgs args, std::span<const Segment> terms) const {
    constexpr size_t kMostStreams = 8;
    const size_t together = planes_.lies_in_planes() ? kMostStreams : terms.size();
    do {
        args.terms = terms.first(std::min(together, terms.size()));
        kernel_.run(args);
        args.accumulate = true;
        terms = terms.subspan(args.terms.size());
    } while (!terms.empty());
}

void StencilConv::compute(const Box& box, const AxisPhases& phases, const Buffers& buffers,
                          std::byte* scratch) const {
    const int64_t mr = kernel_.shape.mr;
    const int64_t outputs = geometry_.result_per_group;
    const auto [planes, terms] =
        planes_.fetch(buffers.source(problem_), box[kN], box[kC], phases, mr, scratch);
    OutputViews views(problem_, buffers);
    Box results{{{box[kN], {box[kC].begin * outputs, box[kC].end * outputs}}}};
    StencilArgs args{.count = 1};
    for (int a = 0; a < 3; ++a) {
        views =
            views.member(static_cast<Dim>(kD + a), phases[a].result_first, phases[a].result_step);
        results[kD + a] = {0, phases[a].count};
        args.count += (phases[a].count - 1) * planes.strides[kD + a];
    }
    args.sum_step = round_up(args.count, kMaxLanes);
    Coord strides = planes.strides;
    strides[kC] = args.sum_step;
    strides[kN] = args.sum_step * results[kC].size();
    RealArray next_sums = sums_.in(scratch);
    const View sums = View::local(next_sums, results, strides);
    const int64_t channel_weights = geometry_.source_per_group * problem_.taps();
    for (int64_t n = 0; n < box[kN].size(); ++n) {
        RealArray weights = RealArray(buffers.w, sums.dtype) + results[kC].begin * channel_weights;
        for (int64_t group = 0; group < box[kC].size(); ++group) {
            args.source = planes.address({n, group});
            for (int64_t first = 0; first < outputs; first += mr) {
                args.weights = weights.data();
                args.sums = next_sums.data();
                add_terms(args, terms);
                weights = weights + mr * channel_weights;
                next_sums = next_sums + mr * args.sum_step;
            }
        }
    }
    views.finish(isa(), sums, results);
}

void StencilConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) {
            const Box box = partition_.task(task).box;
            geometry_.axes[0].for_each_phase(box[kD], [&](const AxisPhase& d) {
                geometry_.axes[1].for_each_phase(box[kH], [&](const AxisPhase& h) {
                    planes_.for_each_part(box[kW], [&](Range part) {
                        geometry_.axes[2].for_each_phase(part, [&](const AxisPhase& w) {
                            compute(box, {d, h, w}, buffers, scratch);
                        });
                    });
                });
            });
        };
    });
}

}  // namespace convops::cpu
