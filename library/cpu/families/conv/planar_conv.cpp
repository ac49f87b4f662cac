#include "cpu/families/conv/planar_conv.hpp"

#include "cpu/data/simplify.hpp"
#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict PlanarConv::check(const Request& request, const Config&) {
    const Problem& problem = request.problem;
    for (const Axis& axis : problem.axes) {
        if (axis != Axis{.in = axis.in, .out = axis.in}) {
            return refuse("needs one tap, with no stride or padding");
        }
    }
    if (pixel_stride(problem.x) != 1 || pixel_stride(problem.y) != 1 ||
        pixel_stride(problem.addend) != 1) {
        return refuse("needs dense planes in the input, the result and any addend");
    }
    return PlanarProduct::check(request);
}

PlanarConv::PlanarConv(const Request& request, const Config& config)
    : problem_(simplified(request.problem)),
      kernel_(config.kernel),
      cpu_(request.hardware.cpu),
      geometry_(problem_),
      packs_on_each_run_(!request.options.packed_weights),
      reads_plain_weights_(packs_on_each_run_ && problem_.w.dtype == isa().real_dtype() &&
                           is_contiguous(problem_.w, geometry_.backward ? kN : kC)),
      product_(config, geometry_.result_per_group, geometry_.source_per_group, geometry_.source,
               cpu_),
      output_(isa(), problem_, kW, product_.visits()),
      partition_(work(), request) {
    const Coord largest = partition_.largest();
    Scratch scratch;
    product_.reserve(scratch, largest[kC], largest[kW]);
    output_.reserve(scratch, largest);
    scheduler_ = TaskScheduler(partition_, scratch);
}

// A box's sums stay in L2, unless they go straight to the result.
Work PlanarConv::work() const {
    const int64_t sums = cpu_.l2_bytes / 3 / isa().real_bytes();
    const int64_t pixels = product_.block_pixels();
    const int64_t copies = problem_.batch() * problem_.groups;
    return {.pixels = {.dims = {1, 1, 1, 1, problem_.x.dims[kW]},
                       .most = pixels,
                       .row_grain = kernel_.shape.nr,
                       .reread_bytes = bytes_of(problem_.w) * real(problem_.batch())},
            .channels = {.extent = geometry_.result_per_group,
                         .grain = kernel_.shape.mr,
                         .most = output_.in_place() ? kUnbounded : sums / pixels,
                         .reread_bytes = 2 * bytes_of(geometry_.source)},
            .copies = copies,
            .cycles =
                peak_cycles(problem_, isa(), cpu_) + streaming_cycles(bytes_of(problem_.y), cpu_)};
}

double PlanarConv::packing_cycles() const {
    return real(problem_.w.size()) * kPackVectorCycles / real(isa().lanes);
}

Requirements PlanarConv::requirements() const {
    const int64_t rows = geometry_.result_per_group;
    const int64_t packed_bytes = problem_.result().channels() * packed_pitch() * isa().real_bytes();
    Cycles cycles =
        product_.cycles(real(problem_.batch() * problem_.groups), rows, problem_.x.dims[kW]);
    cycles.staging += output_.cycles();
    cycles.packing = packs_on_each_run_ && !reads_plain_weights_ ? packing_cycles() : 0;
    cycles.memory = streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_) +
                    weight_wait_cycles(real(packed_bytes), 1, cycles.arithmetic, cpu_);
    Requirements requirements =
        partition_.estimate(cycles, real(rows) / real(round_up(rows, kernel_.shape.mr)));
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    requirements.packed_bytes = reads_plain_weights_ ? 0 : packed_bytes;
    requirements.packed_format = packed_format_id(problem_, "planar");
    return requirements;
}

// With dimensions (source channel, result channel), as the kernel reads them.
View PlanarConv::weights_of(int64_t group, const void* data) const {
    if (reads_plain_weights_) return geometry_.group_weights(problem_.w, data, group);
    return {const_cast<void*>(data),
            isa().real_dtype(),
            {1, packed_pitch()},
            group * geometry_.result_per_group * packed_pitch()};
}

void PlanarConv::pack(const void* weights, void* packed, const Queue& queue) const {
    constexpr int64_t kTogether = 32;  // result channels, so that they span whole cache lines
    const int64_t parts = ceil_div(geometry_.result_per_group, kTogether);
    const Team team = team_for(packing_cycles(), partition_.team().size);
    parallel_items(queue.pool, team, problem_.groups * parts, [&](int64_t index) {
        const int64_t group = index / parts;
        const int64_t first = index % parts * kTogether;
        const Range results{first, std::min(first + kTogether, geometry_.result_per_group)};
        stage(isa(), geometry_.group_weights(problem_.w, weights, group), weights_of(group, packed),
              Box::whole({geometry_.source_per_group, 1, 1, 1, 1}).with(kC, results));
    });
}

void PlanarConv::compute(const Task& task, const Buffers& buffers, std::byte* scratch) const {
    const int64_t n = task.copy / problem_.groups;
    const int64_t group = task.copy % problem_.groups;
    const int64_t base = group * geometry_.result_per_group;
    const Box box = task.box.moved_by({n, base});
    const OutputViews views(problem_, buffers);
    const OutputBox output = output_.open(views, box, scratch);
    const View source = View::of(geometry_.source, buffers.source(problem_));
    const View weights = weights_of(group, buffers.w);
    product_.multiply({weights.address({0, task.box[kC].begin}), weights.strides[kC],
                       box[kC].size(), geometry_.source_per_group},
                      {source.address({n, group * geometry_.source_per_group, 0, 0, box[kW].begin}),
                       source.dtype, source.strides[kC], 1},
                      box[kW].size(), output.sums().strides[kC], scratch,
                      [&](int64_t row, int64_t pixel, bool is_first, bool is_last) {
                          return output.store({n, box[kC].begin + row, 0, 0, box[kW].begin + pixel},
                                              is_first, is_last);
                      });
    output.finish();
}

void PlanarConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) { compute(partition_.task(task), buffers, scratch); };
    });
}

}  // namespace convops::cpu
