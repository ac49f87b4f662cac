#include "cpu/families/pool/separable_pool.hpp"

#include <utility>

#include "cpu/data/conv_geometry.hpp"
#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {
namespace {

Dim lanes_of(const Problem& problem) { return problem.source().strides[kC] == 1 ? kC : kW; }

int64_t floats_of(const Coord& sizes) { return pixel_count(sizes) * sizes[kC]; }

double staged_element_cycles(const Isa& isa, const Problem& problem) {
    return staging_cycles(isa, problem.source(), lanes_of(problem)) + 1 / real(isa.lanes);
}

}  // namespace

Verdict SeparablePool::check(const Request& request, const Config&) {
    constexpr int64_t kMaxKernel = 4096;  // longer sums need more levels to stay accurate
    constexpr double kMaxWindowFloats = 1 << 16;
    const Problem& problem = request.problem;
    if (problem.indices.present()) return refuse("needs a problem with no indices");
    if (problem.taps() == 1) return refuse("needs more than one tap");
    double window_floats = 1;
    for (const Axis& axis : problem.axes) {
        if (axis.adaptive) return refuse("needs windows of one size");
        if (axis.kernel > kMaxKernel) {
            return refuse("needs at most {} taps along an axis", kMaxKernel);
        }
        if (axis.pad_end < 0 && axis.overhang() > axis.pad_end) {
            return refuse("needs windows that end before what is cropped");
        }
        window_floats *= real(axis.extent() + axis.stride - 1);
    }
    if (window_floats > kMaxWindowFloats) {
        return refuse("needs windows that span at most 2^16 pixels");
    }
    if (problem.writes_x() && lanes_of(problem) == kW && problem.axes[2].stride > 1) {
        return refuse("needs channels-last gradients, or no stride along the width");
    }
    return check_tileable(problem);
}

// Whatever some window spans is staged at least once.
TimeBound SeparablePool::time_bound(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    if (!check(request, config)) return {.may_be_chosen = false};
    if (problem.writes_x()) return {};
    double staged = real(problem.y.size());
    for (const Axis& axis : problem.axes) {
        staged *= real(axis.out == 1 ? axis.extent() : std::min(axis.stride, axis.extent()));
    }
    const Cycles cycles{.staging = staged * staged_element_cycles(*config.isa, problem),
                        .memory = streaming_cycles(bytes_of(problem.x) + bytes_of(problem.y),
                                                   request.hardware.cpu)};
    return {least_seconds(cycles, request)};
}

SeparablePool::SeparablePool(const Request& request, const Config& kernel)
    : problem_(request.problem),
      kernel_(kernel),
      cpu_(request.hardware.cpu),
      lanes_(lanes_of(problem_)),
      output_(isa(), problem_, lanes_, Visits::kPlain),
      partition_(work(), request) {
    Scratch scratch;
    for (auto& buffer : buffers_) {
        buffer =
            scratch.reserve<float>(floats_of(staged_sizes(partition_.largest())) + 2 * kMaxLanes);
    }
    offsets_ =
        scratch.reserve<int64_t>(3 * std::max({block_taps(0), block_taps(1), block_taps(2)}));
    output_.reserve(scratch, partition_.largest());
    scheduler_ = TaskScheduler(partition_, scratch);
}

Coord SeparablePool::strides_of(const Coord& sizes) const {
    return dense_strides(sizes, lanes_ == kC ? Layout::kChannelsLast : Layout::kChannelsFirst);
}

Coord SeparablePool::staged_sizes(Coord box) const {
    for (int a = 0; a < 3; ++a) {
        box[kD + a] = (box[kD + a] - 1) * stride(a) + problem_.axes[a].extent();
    }
    return box;
}

// All of them, where blocks would not pay: if the windows are short, or barely overlap.
int64_t SeparablePool::block_taps(int a) const {
    const int64_t taps = problem_.axes[a].kernel;
    const auto root = static_cast<int64_t>(std::ceil(std::sqrt(real(taps))));
    constexpr int64_t kMostPlainTaps = 256;  // of a sum that is accurate in one level
    const bool is_flat = a == 2 && (lanes_ == kW || problem_.x.channels() < isa().lanes);
    return root * (is_flat ? 1 : stride(a)) + root + 2 < taps || taps > kMostPlainTaps ? root
                                                                                       : taps;
}

// The three buffers stay in L2, unless the windows alone are larger.
Work SeparablePool::work() const {
    constexpr int64_t kMostInterleaved = 32;
    const Coord& dims = problem_.result().dims;
    const Coord staged = staged_sizes({1, 1, dims[kD], dims[kH], dims[kW]});
    const int64_t fitting = cpu_.l2_bytes / 8 / size_of(DType::kF32);
    const int64_t channels = std::clamp<int64_t>(
        lanes_ == kC
            ? std::max(fitting / pixel_count(staged) / kMaxLanes * kMaxLanes, kMostInterleaved)
            : fitting / pixel_count(staged),
        1, dims[kC]);
    const int64_t spread = ceil_div(pixel_count(staged), problem_.result().plane_size());
    const auto halo = [&](int a) {
        return std::min(2 * (problem_.axes[a].extent() - 1) / stride(a), dims[kD + a]);
    };
    const int64_t least =
        std::max({halo(0) * dims[kH] * dims[kW], halo(1) * dims[kW], halo(2), int64_t{1}});
    return {
        .pixels = {.dims = dims,
                   .most = std::max(fitting / channels / spread, least),
                   .least = ceil_div(least, 2)},
        .channels = {.extent = dims[kC], .grain = lanes_ == kC ? kMaxLanes : 1, .most = channels},
        .cycles = real(problem_.source().size()) * 2 * kTransposeVectorCycles / real(isa().lanes)};
}

Requirements SeparablePool::requirements() const {
    constexpr double kRowCycles = 8;
    constexpr double kBorderElementCycles = 1.5;
    const Tensor& result = problem_.result();
    const Coord box = partition_.largest();
    const double boxes = real(result.size()) / real(floats_of(box));
    // Interleaved terms lie further apart, and more of them come from L2.
    const double term_cycles = (problem_.is_max_pool() ? 1 : 0.75) + (lanes_ == kC ? 0.5 : 0);
    Coord sizes = staged_sizes(box);
    const double staged = real(floats_of(sizes));
    double vector_cycles = 0;
    double inner_share = 1;
    for (int a = 0; a < 3; ++a) {
        const int64_t taps = problem_.axes[a].kernel;
        const int64_t block = block_taps(a);
        const auto pass = [&](int64_t terms) {
            return real(floats_of(sizes)) * (real(terms) * term_cycles + kCopyVectorCycles);
        };
        if (block < taps) vector_cycles += pass(block);
        if (strides_of(sizes)[kD + a] >= isa().lanes) sizes[kD + a] = box[kD + a];
        if (taps > 1) {
            vector_cycles += pass(
                block < taps ? taps / block + (problem_.is_max_pool() ? 1 : taps % block) : taps);
        }
        inner_share *= share_off_padding(problem_.axes[a]);
    }
    const bool gathers = lanes_ == kW && stride(2) > 1;
    const bool is_ragged =
        lanes_ == kC && box[kC] % isa().lanes != 0 && problem_.axes[2].stride > 1;
    const double row_floats = real(lanes_ == kC ? box[kW] * box[kC] : box[kW]);
    double element_cycles =
        (gathers ? kGatherElementCycles : kCopyVectorCycles / real(isa().lanes)) +
        2 * kRowCycles / row_floats;
    if (is_ragged) element_cycles += kRowCycles / 2 / real(box[kC]);
    double staged_cycles = staged_element_cycles(isa(), problem_);
    if (lanes_ == kC) staged_cycles += 2 * kRowCycles / row_floats;
    if (lanes_ == kW && !isa().masks_tails) staged_cycles += kPartialVectorCycles / row_floats;
    Requirements requirements = partition_.estimate(
        {.arithmetic = boxes * vector_cycles / real(isa().lanes),
         .setup = has_one_divisor()
                      ? 0
                      : real(problem_.y.size()) * std::min(4 * (1 - inner_share), 1.0) *
                            kBorderElementCycles,
         .staging = boxes * staged * staged_cycles + real(result.size()) * element_cycles +
                    output_.cycles(),
         .memory = streaming_cycles(bytes_of(problem_.source()) + bytes_of(result), cpu_)});
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    return requirements;
}

bool SeparablePool::has_one_divisor() const {
    return problem_.is_max_pool() || problem_.divisor != 0 ||
           std::ranges::all_of(problem_.axes, [&](const Axis& axis) {
               return problem_.count_pad ? axis.overhang() <= axis.pad_end
                                         : axis.pad <= 0 && axis.overhang() <= 0;
           });
}

// Makes up for dividing by all the taps, where a window of `box`, in y, counts fewer.
void SeparablePool::rescale_borders(const View& values, const Box& box) const {
    if (has_one_divisor()) return;
    const auto& [depth, height, width] = problem_.axes;
    const Range whole =
        landing_in({0, width.in - width.extent() + 1}, -width.pad, width.stride, box[kW]);
    for_each_row(box, [&](Coord at) {
        const Window d = depth.window(at[kD]);
        const Window h = height.window(at[kH]);
        for (; at[kW] < box[kW].end; ++at[kW]) {
            const int64_t divisor = problem_.average_divisor(d, h, width.window(at[kW]));
            if (divisor == problem_.taps() && whole.contains(at[kW])) at[kW] = whole.end - 1;
            if (divisor == problem_.taps() || divisor == 0) continue;
            const auto factor = static_cast<float>(real(problem_.taps()) / real(divisor));
            float* value = values.floats(at);
            for (int64_t c = 0; c < box[kC].size(); ++c) value[c * values.strides[kC]] *= factor;
        }
    });
}

void SeparablePool::stage_source(const Box& box, const Buffers& buffers, const Partial& to) const {
    const View operand = View::of(problem_.source(), buffers.source(problem_));
    if (!problem_.writes_x()) {
        const Box reach = windows_of(box, problem_.axes);
        const Box inside = reach.within(problem_.x.dims);
        const View local = View::local(to.data, reach, strides_of(to.sizes));
        fill_around(isa(), problem_.is_max_pool() ? -INFINITY : 0, local, reach, inside);
        return stage(isa(), operand, local, inside);
    }
    // Each element of y goes where its window starts.
    Box reach = box;
    Box readers = box;
    for (int a = 0; a < 3; ++a) reach[kD + a].begin -= problem_.axes[a].extent() - 1;
    View local = View::local(to.data, reach, strides_of(to.sizes));
    fill(isa(), 0, local, reach);
    for (int a = 0; a < 3; ++a) {
        const Axis& axis = problem_.axes[a];
        readers[kD + a] = landing_in(reach[kD + a], -axis.pad, axis.stride, {0, axis.out});
        local = local.member(static_cast<Dim>(kD + a), -axis.pad, axis.stride);
    }
    stage(isa(), operand, local, readers);
    rescale_borders(local, readers);
}

// Where what lies inside the axis fills a vector, only the `count` results are made. Elsewhere a
// result is made at every position, in one run over the whole box.
void SeparablePool::reduce_axis(int a, int64_t count, float factor, Partial& partial,
                                std::byte* scratch) const {
    const int64_t taps = problem_.axes[a].kernel;
    const int64_t block = block_taps(a);
    const int64_t inner = strides_of(partial.sizes)[kD + a];
    const int64_t step = inner * problem_.axes[a].dilation;
    const int64_t floats = floats_of(partial.sizes);
    int64_t* offsets = offsets_.in(scratch);
    size_t terms = 0;
    for (int64_t t = 0; t < block; ++t) offsets[terms++] = t * step;
    if (block < taps) {
        float* blocks = buffers_[2].in(scratch);
        kernel_.run(
            {reduction(), partial.data, {offsets, terms}, floats - (block - 1) * step, blocks});
        terms = 0;
        int64_t t = 0;
        for (; t + block <= taps; t += block) offsets[terms++] = (blocks - partial.data) + t * step;
        if (t < taps && problem_.is_max_pool()) {  // a maximum may count a tap twice
            offsets[terms++] = (blocks - partial.data) + (taps - block) * step;
        } else {
            for (; t < taps; ++t) offsets[terms++] = t * step;
        }
    }
    float* const target = buffers_[partial.data == buffers_[0].in(scratch) ? 1 : 0].in(scratch);
    CombineTermsArgs args{reduction(), partial.data, {offsets, terms}, floats - (taps - 1) * step,
                          target,      factor};
    partial.data = target;
    if (inner < isa().lanes) {
        partial.spacing[kD + a] = stride(a);
        return kernel_.run(args);
    }
    const int64_t size = std::exchange(partial.sizes[kD + a], count);
    args.count = stride(a) == 1 ? count * inner : inner;
    args.lines = stride(a) == 1 ? 1 : count;
    args.source_step = stride(a) * inner;
    args.target_step = inner;
    for (int64_t done = 0; done < floats; done += size * inner) {
        kernel_.run(args);
        args.source += size * inner;
        args.target += count * inner;
    }
}

void SeparablePool::compute(const Box& box, const Buffers& buffers, std::byte* scratch) const {
    Partial partial{buffers_[0].in(scratch), staged_sizes(box.sizes())};
    stage_source(box, buffers, partial);
    auto factor =
        static_cast<float>(1 / real(problem_.divisor != 0 ? problem_.divisor : problem_.taps()));
    for (int a = 0; a < 3; ++a) {
        if (problem_.axes[a].kernel == 1) {
            partial.spacing[kD + a] = stride(a);
        } else {
            reduce_axis(a, box[kD + a].size(), std::exchange(factor, 1), partial, scratch);
        }
    }
    Coord strides = strides_of(partial.sizes);
    std::ranges::transform(strides, partial.spacing, strides.begin(), std::multiplies{});
    const OutputViews views(problem_, buffers);
    const OutputBox output = output_.open(views, box, scratch);
    stage(isa(), View::local(partial.data, box, strides), output.sums(), box);
    if (!problem_.writes_x()) rescale_borders(output.sums(), box);
    output.finish();
}

void SeparablePool::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) { compute(partition_.task(task).box, buffers, scratch); };
    });
}

}  // namespace convops::cpu
