#include "cpu/families/pool/lp_pool.hpp"

#include "core/base/compensated_sum.hpp"
#include "cpu/data/box_epilogue.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/data/staging.hpp"

namespace convops::cpu {
namespace {

// Plain sums over the same windows.
Problem as_sum_pool(Problem problem, Kind kind) {
    problem.kind = kind;
    problem.divisor = 1;
    return problem;
}

int64_t element_count(const Coord& sizes) { return pixel_count(sizes) * sizes[kC]; }

}  // namespace

Verdict LpPool::check(const Request& request, const Config&) {
    const Verdict verdict = SeparableBox::check(as_sum_pool(request.problem, Kind::kAvgPoolFwd));
    return verdict && request.problem.writes_x() ? SeparableBox::check(request.problem) : verdict;
}

LpPool::LpPool(const Request& request, const Config& config)
    : problem_(request.problem),
      config_(config),
      cpu_(request.hardware.cpu),
      sums_problem_(as_sum_pool(problem_, Kind::kAvgPoolFwd)),
      spread_problem_(as_sum_pool(problem_, Kind::kAvgPoolBwd)),
      sums_(sums_problem_, config),
      partition_(work(), request) {
    const Coord box = partition_.largest();
    const Coord windows = problem_.writes_x() ? pooled_bound(problem_, box) : box;
    Scratch scratch;
    sums_.reserve(scratch, windows);
    x_ = scratch.reserve_reals(
        isa(), std::max(element_count(pooled_bound(sums_problem_, windows)), element_count(box)));
    window_sums_ = scratch.reserve_reals(isa(), element_count(windows));
    if (problem_.writes_x()) {
        spread_.emplace(spread_problem_, config).reserve(scratch, box);
        shares_ = scratch.reserve_reals(isa(), element_count(windows));
        gradients_ = scratch.reserve_reals(isa(), element_count(box));
    }
    scheduler_ = TaskScheduler(partition_, scratch);
}

double LpPool::power_cycles(double exponent) const {
    constexpr double kProductCycles = 3;
    constexpr double kAnyPowerCycles = 40;
    const bool is_simple = 2 * exponent == std::floor(2 * exponent);
    return (is_simple ? kProductCycles : kAnyPowerCycles) / real(isa().lanes);
}

// Whether each window is a whole plane, which is then one row, and short enough to add plainly.
bool LpPool::sums_rows() const {
    return config_.lanes == kW && is_global(problem_) &&
           problem_.taps() <= kMostPlainTerms * isa().lanes;
}

// What a box stages stays in L2, unless the windows at a cut would then be much of it.
Work LpPool::work() const {
    constexpr int64_t kOwnForEachShared = 3;
    const Tensor& result = problem_.result();
    int64_t least = 1;
    for (int64_t a = 2, inner = 1; a >= 0; inner *= result.dims[kD + a], --a) {
        const Axis& axis = problem_.axes[a];
        const int64_t shared = (problem_.writes_x() ? axis.extent() : axis.most_readers()) - 1;
        const int64_t size = result.dims[kD + a];
        least = std::max(least, inner * std::min(kOwnForEachShared * shared, size));
    }
    const int64_t reals_per_result = ceil_div(problem_.x.plane_size(), result.plane_size()) + 1;
    const double passes = problem_.writes_x() ? 2 : 1;
    const double element_cycles =
        power_cycles(problem_.power) + 3 * kCopyVectorCycles / real(isa().lanes);
    return pooling_work(problem_, config_.lanes,
                        cpu_.l2_bytes / 4 / isa().real_bytes() / reals_per_result, least,
                        passes * (real(problem_.x.size()) * element_cycles +
                                  streaming_cycles(bytes_of(problem_.x), cpu_)));
}

Requirements LpPool::requirements() const {
    const Coord box = partition_.largest();
    const Coord windows = spread_ ? pooled_bound(problem_, box) : box;
    const double boxes = real(problem_.result().size()) / real(element_count(box));
    const auto element_cycles = [&](const Tensor& tensor, double exponent) {
        return staging_cycles(isa(), tensor, config_.lanes) + power_cycles(exponent);
    };
    const double row_cycles = real(ceil_div(problem_.taps(), isa().lanes)) + kSumLanesCycles;
    Cycles cycles = sums_rows() ? Cycles{.arithmetic = real(problem_.y.size()) * row_cycles}
                                : sums_.cycles(windows, boxes);
    cycles.staging = real(input().size()) * element_cycles(input(), problem_.power) +
                     real(problem_.y.size()) * element_cycles(problem_.y, 1 / problem_.power);
    cycles.memory = streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_);
    if (spread_) {
        cycles.arithmetic += spread_->cycles(box, boxes).total();
        cycles.staging +=
            real(problem_.x.size()) * (element_cycles(input(), problem_.power) +
                                       staging_cycles(isa(), problem_.x, config_.lanes));
    }
    Requirements requirements = partition_.estimate(cycles);
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    return requirements;
}

View LpPool::dense(RealArray data, const Box& box) const {
    if (config_.lanes == kW) return View::planar(data, box);
    return View::interleaved(data, box, box[kC].size());
}

View LpPool::staged(const Tensor& tensor, const void* data, const Box& box, RealArray to) const {
    const View local = dense(to, box);
    stage(isa(), View::of(tensor, data), local, box);
    return local;
}

std::optional<View> LpPool::in_place(const Tensor& tensor, const void* data, const Box& box) const {
    const View operand = View::of(tensor, data);
    const Coord strides = dense({}, box).strides;
    for (const Dim dim : {kN, kC, kD, kH, kW}) {
        if (box[dim].size() != 1 && operand.strides[dim] != strides[dim]) return std::nullopt;
    }
    if (tensor.dtype != isa().real_dtype() || element_count(box.sizes()) == 0) return std::nullopt;
    return dense(operand.reals(box.first()), box);
}

View LpPool::fetch_input(const void* x, const Box& box, std::byte* scratch) const {
    const std::optional<View> own = in_place(input(), x, box);
    return own ? *own : staged(input(), x, box, x_.in(scratch));
}

View LpPool::open_result(const Buffers& buffers, const Box& box, RealArray room) const {
    if (problem_.has_epilogue()) return dense(room, box);
    return in_place(problem_.result(), buffers.result(problem_), box).value_or(dense(room, box));
}

void LpPool::finish(const Buffers& buffers, const View& values, const Box& box) const {
    const OutputViews views(problem_, buffers);
    if (values.data != views.result.address(box.first())) views.finish(isa(), values, box);
}

void LpPool::apply(PowerForm form, double exponent, const View& bases, const View& targets,
                   const Box& box) const {
    config_.apply_powers({form, exponent, bases.data, targets.data, element_count(box.sizes())});
}

// Only the last window of an axis can hang over its padding.
void LpPool::scale_short_windows(const View& values, const Box& windows) const {
    for (int a = 0; a < 3 && !problem_.is_norm; ++a) {
        const Axis& axis = problem_.axes[a];
        const int64_t last = axis.out - 1;
        const double counted = PoolAxis(problem_, a).divisor(last);
        const double taps = real(axis.kernel);
        if (counted == taps || !windows[kD + a].contains(last)) continue;
        apply_epilogue(isa(), {.alpha = taps / counted}, values, {},
                       windows.with(static_cast<Dim>(kD + a), {last, last + 1}));
    }
}

void LpPool::sum_powers(const void* x, const View& sums, const Box& windows,
                        std::byte* scratch) const {
    const Box held = pooled_by(sums_problem_, windows);
    const View powers = dense(x_.in(scratch), held);
    apply(problem_.is_norm ? PowerForm::kOfMagnitude : PowerForm::kPower, problem_.power,
          fetch_input(x, held, scratch), powers, held);
    if (sums_rows()) {
        const int64_t rows = element_count(windows.sizes());
        fill(isa(), 0, sums, windows);
        return isa().reduce_rows({powers.data, problem_.taps(), rows, problem_.taps()},
                                 Reduction::kSum, sums.data);
    }
    sums_.pool(powers, sums, windows, scratch);
    scale_short_windows(sums, windows);
}

void LpPool::pool(const Box& box, const Buffers& buffers, std::byte* scratch) const {
    const View sums = open_result(buffers, box, window_sums_.in(scratch));
    sum_powers(buffers.x, sums, box, scratch);
    apply(PowerForm::kPower, 1 / problem_.power, sums, sums, box);
    finish(buffers, sums, box);
}

void LpPool::backpropagate(const Box& box, const Buffers& buffers, std::byte* scratch) const {
    const Box windows = pooled_by(problem_, box);
    const View shares = staged(problem_.y, buffers.y, windows, shares_.in(scratch));
    if (pixel_count(windows.sizes()) > 0) {
        const View sums = dense(window_sums_.in(scratch), windows);
        sum_powers(buffers.forward_x, sums, windows, scratch);
        apply(PowerForm::kFactorUnlessZero, 1 / problem_.power - 1, sums, shares, windows);
        scale_short_windows(shares, windows);
    }
    const View gradients = open_result(buffers, box, gradients_.in(scratch));
    spread_->pool(shares, gradients, box, scratch);
    apply(problem_.is_norm ? PowerForm::kSignedFactor : PowerForm::kFactor, problem_.power - 1,
          fetch_input(buffers.forward_x, box, scratch), gradients, box);
    finish(buffers, gradients, box);
}

void LpPool::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    const auto compute = spread_ ? &LpPool::backpropagate : &LpPool::pool;
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) {
            (this->*compute)(partition_.task(task).box, buffers, scratch);
        };
    });
}

}  // namespace convops::cpu
