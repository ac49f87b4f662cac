#include "cpu/families/pool/max_unpool.hpp"

#include "cpu/families/checks.hpp"
#include "cpu/families/pool/indexed_moves.hpp"

namespace convops::cpu {
namespace {

// Whether one stride turns an index into an offset, and the planes are easy to zero.
bool is_indexable(const Tensor& x, Dim lanes) {
    const std::optional<int64_t> stride = pixel_stride(x);
    return stride && (lanes == kC || *stride == 1);
}

Dim unpooling_lanes(const Tensor& x) { return x.strides[kC] == 1 && x.channels() > 1 ? kC : kW; }

bool can_move_bits(const Problem& problem) {
    return !problem.has_epilogue() && problem.x.dtype == problem.y.dtype &&
           is_indexable(problem.x, unpooling_lanes(problem.x));
}

}  // namespace

Verdict MaxUnpool::check(const Request& request, const Isa*) {
    return check_tileable(request.problem);
}

MaxUnpool::MaxUnpool(const Request& request, const Isa* isa)
    : problem_(request.problem),
      isa_(*isa),
      cpu_(request.hardware.cpu),
      lanes_(unpooling_lanes(problem_.x)),
      moves_bits_(can_move_bits(problem_)),
      input_(isa_, problem_.source(), {.lanes = lanes_, .dtype = isa_.real_dtype()},
             is_indexable(problem_.source(), lanes_)),
      output_(isa_, problem_, lanes_, Visits::kPlain, is_indexable(problem_.result(), lanes_)),
      partition_(work(request.options.threads), request) {
    Scratch scratch;
    if (!moves_bits_) {
        const auto with_planes_of = [&](const Tensor& tensor) {
            const Coord task = partition_.largest();
            return Coord{task[kN], task[kC], tensor.dims[kD], tensor.dims[kH], tensor.dims[kW]};
        };
        input_.reserve(scratch, with_planes_of(problem_.source()));
        output_.reserve(scratch, with_planes_of(problem_.result()));
    }
    if (moves_bits_ && problem_.writes_x() && partition_.boxes() > problem_.batch()) {
        bounds_.emplace(problem_.indices);
    }
    scheduler_ = TaskScheduler(partition_, scratch);
}

Cycles MaxUnpool::cycles() const {
    constexpr double kMoveCycles = 2;
    const double staging = input_.cycles(real(problem_.source().size())) + output_.cycles();
    return {.arithmetic = real(problem_.y.size()) * kMoveCycles,
            .staging = moves_bits_ ? 0 : staging,
            .memory = streaming_cycles(
                bytes_of(problem_.x) + bytes_of(problem_.y) + bytes_of(problem_.indices), cpu_)};
}

Work MaxUnpool::work(int64_t threads) const {
    const Tensor& x = problem_.x;
    const int64_t grain = lanes_ == kC ? kCacheLineBytes / size_of(x.dtype) : 1;
    Work work{.pixels = {.dims = {problem_.batch(), 1, 1, 1, 1}},
              .channels = {.extent = x.channels(),
                           .grain = grain,
                           .reread_bytes = lanes_ == kC ? bytes_of(x) : 0},
              .cycles = cycles().total()};
    const int64_t whole_planes = problem_.batch() * (lanes_ == kC ? 1 : x.channels());
    if (!moves_bits_) {  // what is staged stays in L2, if a cache line's worth of planes can
        const int64_t fitting = cpu_.l2_bytes / 2 / isa_.real_bytes() / x.plane_size();
        work.pixels.most = std::max<int64_t>(fitting / x.channels(), 1);
        work.channels.most = std::max(fitting / grain * grain, grain);
    } else if (!problem_.writes_x()) {
        work.pixels.dims = problem_.y.dims;
    } else if (whole_planes < threads) {  // parts of planes cost a pass for the bounds
        work.pixels = {.dims = {problem_.batch(), 1, 1, 1, x.plane_size()}, .row_grain = kMaxLanes};
    }
    return work;
}

Requirements MaxUnpool::requirements() const {
    Requirements requirements = partition_.estimate(cycles());
    requirements.workspace_bytes =
        scheduler_.workspace_bytes() + (bounds_ ? bounds_->workspace_bytes() : 0);
    return requirements;
}

void MaxUnpool::compute(const Box& task, const Buffers& buffers, const std::byte* bounds,
                        std::byte* scratch) const {
    const bool to_x = problem_.writes_x();
    const auto planes_of = [&](const Tensor& tensor) {
        return Box::whole(tensor.dims).with(kN, task[kN]).with(kC, task[kC]);
    };
    const Box pooled = moves_bits_ && !to_x ? task : planes_of(problem_.y);
    const OutputViews views(problem_, buffers);
    View source = View::of(problem_.source(), buffers.source(problem_));
    View result = views.result;
    std::optional<OutputBox> output;
    if (!moves_bits_) {
        source = input_.fetch(source, planes_of(problem_.source()), scratch);
        result = output.emplace(output_.open(views, planes_of(problem_.result()), scratch)).sums();
    }
    const View& x = to_x ? result : source;
    const View indices = View::of(problem_.indices, buffers.indices);
    const int64_t step = pixel_stride({x.dtype, problem_.x.dims, x.strides}).value_or(1);
    const int64_t together = lanes_ == kC ? task[kC].size() : 1;
    const auto move = to_x ? scatter_to_planes : gather_from_planes;
    const Range stretch = bounds_ ? task[kW] : Range{0, problem_.x.plane_size()};
    for (int64_t n = task[kN].begin; n < task[kN].end; ++n) {
        const Box image =
            bounds_ ? bounds_->covering(n, stretch, bounds) : pooled.with(kN, {n, n + 1});
        for (int64_t c = task[kC].begin; c < task[kC].end; c += together) {
            void* first = static_cast<std::byte*>(x.address({n, c})) +
                          stretch.begin * step * size_of(x.dtype);
            move({first, stretch, step, image.with(kC, {c, c + together}), to_x ? source : result,
                  indices});
        }
    }
    if (output) output->finish();
}

void MaxUnpool::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    std::byte* bounds = workspace + scheduler_.workspace_bytes();
    if (bounds_) bounds_->find(buffers.indices, bounds, queue.pool, partition_.team());
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) {
            compute(partition_.task(task).box, buffers, bounds, scratch);
        };
    });
}

}  // namespace convops::cpu
