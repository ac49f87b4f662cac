// The weight gradient of few input channels. Here the lanes hold channels of y, and what is
// broadcast is a whole row of taps, which are adjacent in x. A block is some panels of y's
// channels.
#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/wgrad/instances.hpp"
#include "cpu/families/wgrad/panel_stage.hpp"
#include "cpu/families/wgrad/tap_segments.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {
namespace {

PanelStage few_inputs_y_stage(const Problem& problem, const Kernel<WgradArgs>& kernel) {
    const int64_t nr = kernel.shape.nr;
    const bool stays =
        PanelStage::lies_in_rows(problem.y, problem.y_channels_per_group(), nr) &&
        friendly_pitch(problem.y.channels(), problem.y.dtype) == problem.y.channels();
    return {*kernel.isa, problem.y, stays ? PanelForm::kRows : PanelForm::kPanels, nr,
            kernel.shape.kr - 1};
}

class FewInputsGradient {
public:
    using Config = Kernel<WgradArgs>;

    static Verdict check(const Request& request, const Config& kernel) {
        constexpr int64_t kMaxRowExtent = 1 << 16;
        const Problem problem = simplified(request.problem);
        const Axis& width = problem.axes[2];
        const int64_t inputs = problem.x_channels_per_group();
        if (inputs >= kFewChannels) {
            return refuse("needs fewer than {} inputs per group, not {}", kFewChannels, inputs);
        }
        if (width.dilation > 1 && width.extent() > kMaxRowExtent) {
            return refuse("needs dilated windows at most {} wide", kMaxRowExtent);
        }
        if (width.stride > 4 * width.kernel) return refuse("needs windows that are not far apart");
        Verdict verdict = check_fills_tile(problem.y_channels_per_group(), kernel);
        if (verdict) verdict = check_operand_dtype(problem.y, "both activations", kernel.types.b);
        return verdict ? check_tileable(problem) : verdict;
    }

    FewInputsGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu)
        : problem_(problem), kernel_(kernel), cpu_(cpu), y_(few_inputs_y_stage(problem, kernel)) {}

    Work work() const {
        constexpr int64_t kMostChannels = 128;
        return {.channels = {.extent = problem_.y_channels_per_group(),
                             .grain = kernel_.shape.nr,
                             .most = kMostChannels,
                             .reread_bytes = bytes_of(problem_.x) + bytes_of(problem_.y) / 2},
                .copies = problem_.groups,
                .cycles = peak_cycles(problem_, isa(), cpu_) +
                          streaming_cycles(bytes_of(problem_.y), cpu_)};
    }

    int64_t chunk_pixels(const Partition&) const {
        constexpr int64_t kChunkPixels = 256;
        // A dilated window spans many rows, which each chunk stages.
        return is_dilated() ? 4 * kChunkPixels : kChunkPixels;
    }

    void reserve(Scratch& scratch, const Partition& partition, const Coord& chunk) {
        block_channels_ = round_up(partition.largest()[kC], kernel_.shape.nr);
        staged_x_ =
            scratch.reserve_reals(isa(), staged_pixels(chunk) * problem_.x_channels_per_group());
        if (is_dilated()) {
            joined_x_ = scratch.reserve_reals(isa(), staged_pixels(chunk) * row_size());
        }
        y_.reserve(scratch, chunk);
        segments_ = scratch.reserve<Segment>(chunk[kN] * chunk[kD] * chunk[kH]);
    }

    int64_t block_sums() const {
        return problem_.taps() * problem_.x_channels_per_group() * block_channels_;
    }

    Cycles cycles(const Partition& partition, const Coord& chunk, int64_t chunks) const {
        constexpr double kScatteredPixelCycles = 4;  // unless a group's pixels follow each other
        const KernelShape& shape = kernel_.shape;
        const double row_tiles = real(ceil_div(row_size(), shape.mr));
        const double rows = real(row_size()) / row_tiles;
        const double tiles =
            row_tiles * real(problem_.taps() / problem_.axes[2].kernel) *
            real(problem_.groups * ceil_div(problem_.y_channels_per_group(), shape.nr));
        const double x_pixel =
            (problem_.groups == 1 && problem_.x.is_channels_last() ? 1 : kScatteredPixelCycles) +
            (is_dilated() ? real(problem_.axes[2].kernel) * kScatteredPixelCycles : 0);
        const double stagings = real(chunks * problem_.groups * partition.channel_parts());
        return {.arithmetic = tiles * real(pixel_count(problem_.y.dims)) *
                              gemm_step_cycles(kernel_, rows, cpu_) / real(shape.kr),
                .setup = tiles * real(chunks) * (rows * real(kernel_.vectors()) + kColdTileCycles) +
                         stagings * kTaskCycles,
                .staging = y_.cycles(real(problem_.y.size())) +
                           stagings * real(staged_pixels(chunk)) * x_pixel,
                .memory = streaming_cycles(
                    bytes_of(problem_.x) + bytes_of(problem_.y) + bytes_of(problem_.w), cpu_)};
    }

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const {
        const Box weights = weights_of(task);
        const View view = view_of(weights, sums.data);
        const int64_t nr = kernel_.shape.nr;
        const int64_t inputs = problem_.x_channels_per_group();
        const Box pixels = chunk.with(kC, weights[kN]);
        const StagedPanels y = y_.fetch(View::of(problem_.y, sums.buffers.y), pixels, scratch);
        const Box reach = windows_of(chunk, problem_.axes)
                              .with(kC, {task.copy * inputs, (task.copy + 1) * inputs});
        const Box held = reach.within(problem_.x.dims).with(kW, reach[kW]);
        const View x = stage_x(sums.buffers.x, held, scratch);

        Segment* segments = segments_.in(scratch);
        WgradArgs args{.a = x.data,
                       .a_step = problem_.axes[2].stride * x.strides[kW],
                       .b_step = y.first.strides[kW],
                       .segments = segments,
                       .accumulate = sums.accumulate};
        for_each_row(
            weights.with(kN, {weights[kN].begin, weights[kN].begin + 1}), [&](const Coord& tap) {
                args.segment_count =
                    list_tap_segments(problem_.axes, tap, y.first, pixels, x, held, segments);
                for (int64_t i = 0; i < args.segment_count; ++i) {
                    std::swap(segments[i].a_offset, segments[i].b_offset);
                }
                RealArray panel(y.first.data, y.first.dtype);
                for (int64_t c = 0; c < weights[kN].size(); c += nr, panel = panel + y.step) {
                    args.b = panel.data();
                    args.c = {(view.reals(tap) + c).data(), block_channels_, row_size(), nr};
                    kernel_.run(args);
                }
            });
    }

    void finish(const Task& task, const GradientSums& sums) const {
        const Box weights = weights_of(task);
        sums.output.finish(isa(), view_of(weights, sums.data), weights);
    }

private:
    const Isa& isa() const { return *kernel_.isa; }
    int64_t row_size() const { return problem_.axes[2].kernel * problem_.x_channels_per_group(); }
    bool is_dilated() const { return problem_.axes[2].dilation > 1; }

    // The row of taps of the window that starts at a pixel follows that pixel. Under dilation, each
    // pixel gets a copy of its row for that.
    View stage_x(const void* data, const Box& held, std::byte* scratch) const {
        const Axis& width = problem_.axes[2];
        const int64_t inputs = held[kC].size();
        View x = View::interleaved(staged_x_.in(scratch), held, inputs);
        stage_padded(isa(), problem_, data, x, held);
        if (is_dilated()) {
            const int64_t starts =
                std::max<int64_t>(pixel_count(held.sizes()) - (width.extent() - 1), 0);
            for (int64_t tap = 0; tap < width.kernel; ++tap) {
                const RealArray from = staged_x_.in(scratch) + tap * width.dilation * inputs;
                isa().load(
                    {from.data(), from.dtype(), inputs, 1},
                    {(joined_x_.in(scratch) + tap * inputs).data(), row_size(), starts, inputs});
            }
            x = View::interleaved(joined_x_.in(scratch), held, row_size());
        }
        if (kernel_.shape.kr > 1) {
            pair_up_panels(isa(), {static_cast<float*>(x.data), held, x.strides[kW], 0},
                           width.stride);
        }
        return x;
    }

    // Each row has its padding written out as zeros.
    int64_t staged_pixels(const Coord& chunk) const {
        Coord sizes = windows_bound(chunk, problem_);
        sizes[kW] = windows_of(Box::whole(chunk), problem_.axes)[kW].size();
        return pixel_count(sizes);
    }

    Box weights_of(const Task& task) const {
        const Box box = Box::whole(problem_.w.dims).with(kN, task.box[kC]);
        return box.moved_by({task.copy * problem_.y_channels_per_group()});
    }

    // [tap][input][y channel]
    View view_of(const Box& weights, RealArray sums) const {
        Coord strides = dense_strides(weights.sizes(), Layout::kChannelsLast);
        for (int64_t& stride : strides) stride *= block_channels_;
        strides[kN] = 1;
        return View::local(sums, weights, strides);
    }

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    PanelStage y_;
    int64_t block_channels_ = 0;
    Scratch::Reals staged_x_;
    Scratch::Reals joined_x_;
    Scratch::Array<Segment> segments_;
};

}  // namespace

std::unique_ptr<Instance> few_inputs_gradient(InstanceId id, const Kernel<WgradArgs>& kernel) {
    return gradient_instance<FewInputsGradient>(std::move(id), kernel);
}

}  // namespace convops::cpu
