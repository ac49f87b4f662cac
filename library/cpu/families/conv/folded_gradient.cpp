#include "cpu/families/conv/folded_gradient.hpp"

#include "cpu/data/box_epilogue.hpp"
#include "cpu/data/simplify.hpp"
#include "cpu/data/staging.hpp"

namespace convops::cpu {
namespace {

Problem padded_problem(const Problem& problem) {
    Problem padded = simplified(problem);
    padded.padding = Padding::kZeros;
    padded.epilogue = {};
    padded.addend = {};
    padded.x.dtype = real_dtype(problem.dtype());
    padded.x.strides = dense_strides(padded.x.dims, Layout::kChannelsLast);
    return padded;
}

}  // namespace

GradientFolder::GradientFolder(const Request& request, const Isa& isa)
    : problem_(request.problem),
      isa_(isa),
      cpu_(request.hardware.cpu),
      padded_(padded_problem(problem_)),
      cycles_(real(padded_.x.size()) * staging_cycles(isa, problem_.x, kC) +
              streaming_cycles(2 * bytes_of(padded_.x), cpu_)),
      team_(team_for(cycles_, request.options.threads)) {}

double GradientFolder::seconds() const {
    return cycles_ / real(team_.workers) / cpu_.cycles_per_second;
}

// One axis after another, so that a corner goes to a border first. `box` counts from x's corner.
void GradientFolder::fold(const View& sums, Box box) const {
    static constexpr EpilogueF64 kAdd;
    for (const Dim dim : {kD, kH, kW}) {
        const int64_t size = problem_.x.dims[dim];
        for (int64_t i = box[dim].begin; i < box[dim].end; ++i) {
            const int64_t target = repeated_position(problem_.padding, size, i);
            if (target == i) {
                i = size - 1;  // on to the end's padding
                continue;
            }
            apply_epilogue(isa_, kAdd, sums, {.addend = sums.member(dim, i - target, 1)},
                           box.with(dim, {target, target + 1}));
        }
        box[dim] = {0, size};
    }
}

void GradientFolder::finish(const Buffers& buffers, void* gradient, const Queue& queue) const {
    const Coord& dims = problem_.x.dims;
    const auto& [d, h, w] = padded_.stored;
    const Box all = Box::whole(padded_.x.dims).moved_by({0, 0, -d.begin, -h.begin, -w.begin});
    const View sums = View::local(gradient, all, padded_.x.strides, padded_.x.dtype);
    parallel_items(queue.pool, {team_.size, std::min(team_.workers, dims[kN])}, dims[kN],
                   [&](int64_t n) { fold(sums, all.with(kN, {n, n + 1})); });
    const OutputViews views(problem_, buffers);
    const Tiling boxes(dims, std::max<int64_t>(cpu_.l1_bytes / dims[kC], kMaxLanes));
    parallel_items(queue.pool, team_, boxes.count(),
                   [&](int64_t i) { views.finish(isa_, sums, boxes.box(i)); });
}

}  // namespace convops::cpu
