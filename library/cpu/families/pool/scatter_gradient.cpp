#include "cpu/families/pool/scatter_gradient.hpp"

#include "cpu/families/checks.hpp"
#include "cpu/families/pool/pool_axis.hpp"

namespace convops::cpu {
namespace {

// Whether each element of a plane lies after its first, by an offset that fits 32 bits.
bool has_short_offsets(const Tensor& tensor) {
    double offset = real(tensor.channels());
    for (const Dim dim : {kD, kH, kW}) {
        if (tensor.strides[dim] < 0) return false;
        offset += real(tensor.dims[dim] - 1) * real(tensor.strides[dim]);
    }
    return offset < INT32_MAX;
}

}  // namespace

Verdict ScatterGradient::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    const auto& [depth, height, width] = problem.axes;
    if (problem.x.plane_size() > INT32_MAX) {
        return refuse("needs planes of fewer than 2^31 elements");
    }
    if (const Verdict verdict = check_tileable(problem); !verdict || !config.by_index) {
        return verdict;
    }
    if (depth.dilation * height.dilation * width.dilation != 1) {
        return refuse("needs adjacent taps");
    }
    const int64_t rows =
        (std::min(depth.kernel, depth.in) - 1) * height.in + std::min(height.kernel, height.in);
    if (depth.in * height.in > 1 && rows * width.in > kMostSplitIndex) {
        return refuse("needs windows that span at most 2^21 elements of a plane");
    }
    return accept();
}

// A short row of int64 indices would be read one by one.
ScatterGradient::ScatterGradient(const Request& request, const Config& config)
    : problem_(request.problem),
      config_(config),
      cpu_(request.hardware.cpu),
      lanes_(!config.by_index || (problem_.x.strides[kC] == 1 && problem_.x.channels() > 1) ? kC
                                                                                            : kW),
      values_(isa(), problem_.y, {.lanes = lanes_, .dtype = sum_dtype()}),
      indices_(isa(), problem_.indices,
               {.lanes = lanes_,
                .dtype = lanes_ == kC && is_contiguous(problem_.indices, kC) ? DType::kI64
                                                                             : isa().real_dtype()}),
      output_(isa(), problem_, lanes_,
              sum_dtype() == isa().real_dtype() ? Visits::kPlain : Visits::kRounded,
              has_short_offsets(problem_.x)),
      partition_(work(), request) {
    const Coord readers = pooled_bound(problem_, partition_.largest());
    Scratch scratch;
    values_.reserve(scratch, readers);
    indices_.reserve(scratch, readers);
    output_.reserve(scratch, partition_.largest());
    for (int a = 0; a < 3; ++a) windows_[a] = scratch.reserve<int32_t>(2 * readers[kD + a]);
    scheduler_ = TaskScheduler(partition_, scratch);
}

// Where no windows overlap there is nothing to add up, so 16-bit values can be moved as they are.
DType ScatterGradient::sum_dtype() const {
    const Tensor& x = problem_.x;
    const auto overlaps = [](const Axis& axis) { return axis.most_readers() > 1; };
    const bool moves = std::ranges::none_of(problem_.axes, overlaps) && !problem_.has_epilogue() &&
                       x.dtype == problem_.y.dtype && has_short_offsets(x) &&
                       is_contiguous(x, lanes_) && is_contiguous(problem_.y, lanes_);
    return moves ? x.dtype : isa().real_dtype();
}

// For each element of y.
double ScatterGradient::element_cycles() const {
    constexpr double kTapCycles = 1.8;
    constexpr double kScatterTileCycles = 12;
    constexpr double kIndexCycles = 5.5;
    constexpr double kSameWinnerCycles = 4;  // neighbours in a row often add to one place, in turn
    const int64_t count = problem_.y.dims[lanes_];
    const double tiles = real(ceil_div(count, config_.kernel.shape.nr));
    if (config_.by_index) {
        const bool shares_winners = lanes_ == kW && problem_.axes[2].most_readers() > 2;
        return kIndexCycles + (shares_winners ? kSameWinnerCycles : 0) +
               tiles * kScatterTileCycles / real(count);
    }
    double taps = real(problem_.taps());
    for (const Axis& axis : problem_.axes) taps *= axis.adaptive ? 1 : share_off_padding(axis);
    const double partial = count < isa().lanes && !isa().masks_tails ? kPartialVectorCycles : 0;
    return (taps * (real(ceil_div(count, isa().lanes)) * kTapCycles + partial) +
            tiles * kScatterTileCycles) /
           real(count);
}

// A box stays in L2 between its zeros and its sums. The windows at a cut are visited twice.
Work ScatterGradient::work() const {
    constexpr int64_t kOwnForEachShared = 3;
    const Coord& dims = problem_.x.dims;
    const int64_t fitting = cpu_.l2_bytes / 2 / isa().real_bytes();
    int64_t least = 1;
    for (int64_t a = 2, inner = 1; a >= 0; inner *= dims[kD + a], --a) {
        const Axis& axis = problem_.axes[a];
        const int64_t shared = axis.out > 1 ? axis.extent() - 1 : 0;
        least = std::max(least, inner * std::min(kOwnForEachShared * shared, axis.in));
    }
    return pooling_work(problem_, lanes_, fitting, least,
                        real(problem_.y.size()) * element_cycles() +
                            streaming_cycles(2 * bytes_of(problem_.x), cpu_));
}

Requirements ScatterGradient::requirements() const {
    const double elements = real(problem_.y.size());
    const bool rounds = problem_.x.dtype == DType::kBF16 && !output_.in_place();
    const double x_vectors = real(problem_.x.size()) / real(isa().lanes);
    Requirements requirements = partition_.estimate(
        {.arithmetic =
             x_vectors * (rounds ? 1 + kRoundInSoftwareCycles : 1) + elements * element_cycles(),
         .staging = values_.cycles(elements) + 2 * indices_.cycles(elements) + output_.cycles(),
         .memory = streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)});
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    return requirements;
}

// The taps of each reader that lie in the box.
ScatterAxis ScatterGradient::list_windows(int a, const Box& readers, const Box& box,
                                          const View& sums, std::byte* scratch) const {
    const Axis& axis = problem_.axes[a];
    const Range own = readers[kD + a];
    const Range held = intersect(box[kD + a], axis.uncropped());
    int32_t* firsts = windows_[a].in(scratch);
    int32_t* counts = firsts + own.size();
    for (int64_t i = 0; i < own.size(); ++i) {
        const int64_t o = own.begin + i;
        const Window window = axis.adaptive ? axis.window(o) : Window{axis.origin(o), axis.kernel};
        const Range taps = landing_in(held, window.first, axis.dilation, {0, window.count});
        firsts[i] =
            static_cast<int32_t>(taps.empty() ? 0 : window.first + taps.begin * axis.dilation);
        counts[i] = static_cast<int32_t>(taps.size());
    }
    return {firsts, counts, axis.dilation, axis.in, sums.strides[kD + a]};
}

void ScatterGradient::compute(const Box& box, const Buffers& buffers, std::byte* scratch) const {
    const Box readers = pooled_by(problem_, box);
    const View values = values_.fetch(View::of(problem_.y, buffers.y), readers, scratch);
    const View indices =
        indices_.fetch(View::of(problem_.indices, buffers.indices), readers, scratch);
    const OutputViews views(problem_, buffers);
    const OutputBox output = output_.open(views, box, scratch);
    const View& sums = output.sums();
    fill(isa(), 0, sums, box);
    const auto loop = [&](Dim dim) {
        return ScatterLoop{readers[dim].size(), values.strides[dim], indices.strides[dim]};
    };
    const auto from = [&](ScatterAxis axis, Dim dim, const Coord& at) {
        axis.firsts += at[dim] - readers[dim].begin;
        axis.counts += at[dim] - readers[dim].begin;
        return axis;
    };
    const ScatterAxis depth = list_windows(0, readers, box, sums, scratch);
    const ScatterAxis height = list_windows(1, readers, box, sums, scratch);
    ScatterArgs args{.dtype = sums.dtype,
                     .index_dtype = indices.dtype,
                     .width = list_windows(2, readers, box, sums, scratch),
                     .pixels = loop(kW),
                     .channels = loop(kC),
                     .channel_sum_step = sums.strides[kC],
                     .is_planar = lanes_ == kW};
    for_each_row(readers, [&](const Coord& at) {
        args.depth = from(depth, kD, at);
        args.height = from(height, kH, at);
        if (*args.depth.counts == 0 || *args.height.counts == 0) return;
        args.values = values.address(at);
        args.indices = indices.address(at);
        args.sums = sums.address({at[kN], at[kC], *args.depth.firsts, *args.height.firsts});
        config_.kernel.run(args);
    });
    output.finish();
}

void ScatterGradient::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) { compute(partition_.task(task).box, buffers, scratch); };
    });
}

}  // namespace convops::cpu
