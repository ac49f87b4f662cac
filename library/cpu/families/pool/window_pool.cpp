#include "cpu/families/pool/window_pool.hpp"

#include <limits>

#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict WindowPool::check(const Request& request, const Config& config) {
    constexpr int64_t kMostRowFloats = 1 << 20;
    const Problem& problem = request.problem;
    const int64_t side = config.kernel.tile.rows;
    const Axis& width = problem.axes[2];
    if (problem.indices.present()) return refuse("writes no indices");
    if (problem.axes[0] != Axis{}) return refuse("needs one plane for each channel");
    if (width.kernel != side || problem.axes[1].kernel > side) {
        return refuse("needs windows that are {} wide, and no taller", side);
    }
    for (const Axis& axis : problem.axes) {
        if (axis.adaptive || axis.dilation != 1) return refuse("needs adjacent taps");
    }
    if (config.planar &&
        (width.stride > 2 || width.pad < 0 || std::max(width.pad, width.overhang()) >= side)) {
        return refuse("needs a stride of 1 or 2 along rows, and less padding than a window");
    }
    if (std::max(width.in, width.out) >
        kMostRowFloats / (config.planar ? 1 : problem.x.channels())) {
        return refuse("needs rows of at most {} elements", kMostRowFloats);
    }
    return check_tileable(problem);
}

// The planar kernel's vectors run from one row into the next, so it needs images with no gaps.
bool WindowPool::is_usable(const Tensor& tensor) const {
    if (!config_.planar) return is_direct(tensor, kC);
    return tensor.dtype == DType::kF32 && pixel_stride(tensor) == 1 &&
           (tensor.channels() == 1 || tensor.strides[kC] == tensor.plane_size());
}

WindowPool::WindowPool(const Request& request, const Config& config)
    : problem_(request.problem),
      config_(config),
      height_(problem_, 1),
      width_(problem_, 2),
      direct_source_(is_usable(problem_.x)),
      direct_result_(is_usable(problem_.y) && !problem_.addend.present()),
      line_pitch_(round_up(problem_.x.dims[kW], kMaxLanes) + 3 * kMaxLanes),
      nothing_floats_(config.planar ? line_pitch_ : problem_.x.channels() + kMaxLanes) {
    // The lines stay in L1, and what is staged in L2.
    constexpr int64_t kLineFloats = 4096;
    const Coord& dims = problem_.y.dims;
    const int64_t row_floats = problem_.x.dims[kW] * dims[kC] * problem_.axes[1].stride;
    const int64_t rows = std::max<int64_t>(
        config.planar ? kLineFloats / line_pitch_ : request.hardware.cpu.l2_bytes / 16 / row_floats,
        1);
    tiling_ = Tiling(dims, std::min(rows, dims[kH]) * dims[kW]);
    if (config.planar) tiling_.split(kC, ceil_div(dims[kC], std::max<int64_t>(rows / dims[kH], 1)));
    const int64_t workers = workers_for(
        problem_.work() / real(isa().lanes) + streaming_cycles(problem_.x), request.options);
    if (tiling_.count() < 4 * workers && tiling_.count() % workers != 0) {
        const Dim dim = config.planar ? kC : kH;
        tiling_.split(dim, round_up(tiling_.parts(dim), workers));
    }

    const Coord& box = tiling_.largest();
    Scratch scratch;
    if (!direct_source_) {
        staged_ =
            scratch.reserve<float>(box[kC] * height_.source_bound(box[kH]) * problem_.x.dims[kW]);
    }
    if (!direct_result_) results_ = scratch.reserve<float>(box[kC] * box[kH] * box[kW]);
    if (config.planar) lines_ = scratch.reserve<float>(box[kC] * box[kH] * line_pitch_);
    nothing_ = scratch.reserve<float>(nothing_floats_);
    row_divisors_ = scratch.reserve<float>(box[kH]);
    column_divisors_ = scratch.reserve<float>(box[kW] + kMaxLanes);
    scheduler_ = TaskScheduler(workers, tiling_.count(), scratch);
}

Requirements WindowPool::requirements() const {
    const Tensor& x = problem_.x;
    const Tensor& y = problem_.y;
    const double side = config_.kernel.tile.rows;
    const double rows = real(y.dims[kN] * y.dims[kH]);
    const Dim lanes = config_.planar ? kW : kC;
    const auto vectors = [&](const Tensor& tensor) {
        return real(ceil_div(tensor.dims[lanes], isa().lanes));
    };
    double cycles =
        streaming_cycles(x) / 2 +
        (config_.planar ? rows * real(y.dims[kC]) * (side * (vectors(x) + vectors(y)) + 10)
                        : rows * real(y.dims[kW]) * side * side * (0.7 * vectors(y) + 2));
    if (!direct_source_) cycles += real(x.size()) * staging_cycles(isa(), x, lanes);
    if (!direct_result_) cycles += real(y.size()) * staging_cycles(isa(), y, lanes);
    return {.seconds = seconds_for(cycles, scheduler_),
            .workspace_bytes = scheduler_.workspace_bytes()};
}

class WindowPool::Worker {
public:
    Worker(const WindowPool& pool, const Buffers& buffers, std::byte* scratch)
        : pool_(pool),
          problem_(pool.problem_),
          operand_(View::of(problem_.x, buffers.x)),
          output_(pool.isa(), problem_, buffers),
          scratch_(scratch) {
        const float nothing = problem_.is_max_pool() ? -std::numeric_limits<float>::infinity() : 0;
        std::fill_n(pool.nothing_.in(scratch), pool.nothing_floats_, nothing);
        std::fill_n(pool.column_divisors_.in(scratch) + problem_.y.dims[kW], kMaxLanes, 1.0F);
        list_divisors(pool.width_, {0, problem_.y.dims[kW]}, pool.column_divisors_);
    }

    void operator()(int64_t task) {
        const Box box = pool_.tiling_.box(task);
        const Box source_box =
            box.with(kH, pool_.height_.source_of(box[kH])).with(kW, {0, problem_.x.dims[kW]});
        const View source = pool_.direct_source_ ? operand_ : local(pool_.staged_, source_box);
        if (!pool_.direct_source_) stage(pool_.isa(), operand_, source, source_box);
        const View result = pool_.direct_result_ ? output_.result() : local(pool_.results_, box);
        if (box[kH] != listed_rows_) {
            list_divisors(pool_.height_, listed_rows_ = box[kH], pool_.row_divisors_);
        }

        const auto axis = [&](Dim dim, Scratch::Array<float> divisors) {
            const Axis& own = problem_.axes[dim - kD];
            return WindowAxis{box[dim].size(),
                              own.origin(box[dim].begin),
                              own.stride,
                              own.kernel,
                              intersect(own.uncropped(), source_box[dim]),
                              source.strides[dim],
                              result.strides[dim],
                              divisors.in(scratch_)};
        };
        pool_.config_.kernel.run(
            {.is_max = problem_.is_max_pool(),
             .source = source.floats({box[kN].begin, box[kC].begin}),
             .result = result.floats(box.first()),
             .height = axis(kH, pool_.row_divisors_),
             .width = axis(kW, pool_.column_divisors_),
             .channels = box[kC].size(),
             .nothing = pool_.nothing_.in(scratch_),
             .lines = pool_.config_.planar ? pool_.lines_.in(scratch_) : nullptr,
             .line_pitch = pool_.line_pitch_,
             .source_plane_step = source.strides[kC],
             .result_plane_step = result.strides[kC],
             .source_end = end_of(source, source_box),
             .result_end = end_of(result, box)});
        output_.finish(result, box);
    }

private:
    static const float* end_of(const View& view, const Box& box) {
        return view.floats({box[kN].begin, box[kC].end - 1, 0, box[kH].end - 1, box[kW].end - 1}) +
               1;
    }

    View local(Scratch::Array<float> array, const Box& box) const {
        float* data = array.in(scratch_);
        return pool_.config_.planar ? View::planar(data, box)
                                    : View::interleaved(data, box, box[kC].size());
    }

    void list_divisors(const PoolAxis& axis, Range results, Scratch::Array<float> to) const {
        if (problem_.is_max_pool()) return;
        // A fixed divisor is the depth's share, which the rows carry here.
        const float share = &axis == &pool_.height_ ? PoolAxis(problem_, 0).divisor(0) : 1;
        for (int64_t i = 0; i < results.size(); ++i) {
            to.in(scratch_)[i] = share * axis.divisor(results.begin + i);
        }
    }

    const WindowPool& pool_;
    const Problem& problem_;
    View operand_;
    OutputStage output_;
    std::byte* scratch_;
    Range listed_rows_;
};

void WindowPool::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace,
                   [&](std::byte* scratch) { return Worker(*this, buffers, scratch); });
}

}  // namespace convops::cpu
