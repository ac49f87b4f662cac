// The weight gradient of wide groups: for each tap, a matrix product over the pixels. A block is
// some channels of y by some of x, with all their taps.
//
// One panel of a chunk of x stays in L1 while mc channels of y pass over it from L2.
// The sums may lie further off: each is fetched once for a chunk.
#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/wgrad/instances.hpp"
#include "cpu/families/wgrad/panel_stage.hpp"
#include "cpu/families/wgrad/tap_segments.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {
namespace {

// A copy in panels pays only if they are read often, which is sooner where rows conflict in cache.
PanelForm choose_form(const Problem& problem, const Kernel<WgradArgs>& kernel, const Tensor& tensor,
                      int64_t other_tiles) {
    constexpr int64_t kManyReadings = 32;
    constexpr int64_t kManyConflictingReadings = 6;
    if (kernel.shape.kr > 1) {
        const Axis& width = problem.axes[2];
        const bool has_window = width != Axis{.in = width.in, .out = width.in};
        return has_window || problem.padding != Padding::kZeros ? PanelForm::kPanels
                                                                : PanelForm::kPairRows;
    }
    const DType reals = kernel.isa->real_dtype();
    const bool conflicts = friendly_pitch(tensor.channels(), reals) != tensor.channels();
    if (tensor.channels() * size_of(reals) % (4 * kConflictBytes) == 0 && other_tiles > 1) {
        return PanelForm::kPanels;  // such rows conflict in L2 as well
    }
    const int64_t many = conflicts ? kManyConflictingReadings : kManyReadings;
    return other_tiles * problem.taps() >= many ? PanelForm::kPanels : PanelForm::kRows;
}

PanelStage x_stage(const Problem& problem, const Kernel<WgradArgs>& kernel) {
    const KernelShape& shape = kernel.shape;
    PanelForm form =
        choose_form(problem, kernel, problem.x, ceil_div(problem.y_channels_per_group(), shape.mr));
    const Repeats repeats = Repeats::of(problem, problem.x);
    if (repeats.present() ||
        (form == PanelForm::kRows &&
         !PanelStage::lies_in_rows(problem.x, problem.x_channels_per_group(), shape.nr))) {
        form = PanelForm::kPanels;
    }
    return {*kernel.isa, problem.x, form, shape.nr, (shape.kr - 1) * problem.axes[2].stride,
            repeats};
}

PanelStage y_stage(const Problem& problem, const Kernel<WgradArgs>& kernel) {
    const PanelForm form = choose_form(problem, kernel, problem.y,
                                       ceil_div(problem.x_channels_per_group(), kernel.shape.nr));
    return {*kernel.isa, problem.y, form, kernel.shape.mr, kernel.shape.kr - 1};
}

class DenseGradient {
public:
    using Config = Kernel<WgradArgs>;

    static Verdict check(const Request& request, const Config& kernel) {
        Verdict verdict = check_fills_tile(request.problem.x_channels_per_group(), kernel);
        if (verdict) {
            verdict = check_operand_dtype(request.problem.y, "both activations", kernel.types.b);
        }
        return verdict ? check_tileable(request.problem) : verdict;
    }

    DenseGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu)
        : problem_(problem),
          kernel_(kernel),
          cpu_(cpu),
          x_(x_stage(problem, kernel)),
          y_(y_stage(problem, kernel)) {}

    // The channels are y's and the columns x's. A square block stages the least for its work, and
    // each extra part of one operand's channels stages all of the other again.
    Work work() const {
        constexpr double kStagingTrips = 2;
        const KernelShape& shape = kernel_.shape;
        const int64_t rows = problem_.y_channels_per_group();
        const int64_t columns = problem_.x_channels_per_group();
        const int64_t area = cpu_.l2_bytes / 2 / problem_.taps();  // of a block, in weights
        const auto side = static_cast<int64_t>(std::sqrt(real(area)));
        const int64_t most_columns = std::max({side, area / rows, shape.nr});
        const int64_t block_columns = ceil_div(columns, ceil_div(columns, most_columns));
        return {.channels = {.extent = rows,
                             .grain = shape.mr,
                             .most = std::max(area / block_columns, 2 * shape.mr),
                             .reread_bytes = kStagingTrips * bytes_of(problem_.x)},
                .columns = {.extent = columns,
                            .grain = shape.nr,
                            .most = most_columns,
                            .reread_bytes = kStagingTrips * bytes_of(problem_.y)},
                .copies = problem_.groups,
                .cycles = peak_cycles(problem_, isa(), cpu_) +
                          streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)};
    }

    int64_t chunk_pixels(const Partition&) const {
        constexpr int64_t kChunkPixels = 384;  // of x, along rows
        return kChunkPixels / std::min<int64_t>(problem_.axes[2].stride, 2);
    }

    void reserve(Scratch& scratch, const Partition& partition, const Coord& chunk) {
        const KernelShape& shape = kernel_.shape;
        const int64_t pixels = pixel_count(chunk);
        block_rows_ = round_up(partition.largest()[kC], shape.mr);
        block_columns_ = round_up(partition.largest_columns(), shape.nr);
        const int64_t fitting =
            std::max(cpu_.l2_bytes / 2 / (pixels * isa().real_bytes()), shape.mr);
        mc_ = round_up(ceil_div(block_rows_, ceil_div(block_rows_, fitting)), shape.mr);
        Coord x_sizes = windows_bound(chunk, problem_);
        Coord y_sizes = chunk;
        x_sizes[kC] = block_columns_;
        y_sizes[kC] = mc_;
        x_.reserve(scratch, x_sizes);
        y_.reserve(scratch, y_sizes);
        segments_ = scratch.reserve<Segment>(chunk[kN] * chunk[kD] * chunk[kH]);
    }

    int64_t block_sums() const {
        return block_rows_ * (problem_.taps() * block_columns_ + kMaxLanes);
    }

    Cycles cycles(const Partition& partition, const Coord& chunk, int64_t chunks) const {
        const KernelShape& shape = kernel_.shape;
        const int64_t rows = problem_.y_channels_per_group();
        const int64_t panels =
            problem_.groups * ceil_div(problem_.x_channels_per_group(), shape.nr);
        const auto step = [&](int64_t tile_rows) {
            return tile_rows == 0
                       ? 0
                       : gemm_step_cycles(kernel_, real(tile_rows), cpu_) / real(shape.kr);
        };
        double pixels = real(pixel_count(problem_.y.dims));
        for (const Axis& axis : problem_.axes) pixels *= share_off_padding(axis);
        const double calls = real(panels * problem_.taps() * chunks);
        const double row_parts = real(partition.channel_parts() * ceil_div(block_rows_, mc_));
        const double staged_x =
            real(chunks * panels * shape.nr) * real(pixel_count(windows_bound(chunk, problem_)));
        return {.arithmetic = real(panels * problem_.taps()) * pixels *
                              (real(rows / shape.mr) * step(shape.mr) + step(rows % shape.mr)),
                .setup = calls * (real(ceil_div(rows, shape.mr)) *
                                      (real(shape.mr * kernel_.vectors()) + kColdTileCycles) +
                                  row_parts * kPassSetupCycles),
                .staging = x_.cycles(staged_x) + y_.cycles(real(problem_.y.size())),
                .memory = streaming_cycles(
                    bytes_of(problem_.x) + bytes_of(problem_.y) + bytes_of(problem_.w), cpu_)};
    }

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const {
        const Box weights = weights_of(task);
        const Box reach = windows_of(chunk, problem_.axes).with(kC, task.columns);
        const Box held = reach.moved_by({0, task.copy * problem_.x_channels_per_group()})
                             .within(problem_.x.dims);
        const StagedPanels x = x_.fetch(View::of(problem_.x, sums.buffers.x), held, scratch);
        const View view = view_of(weights, sums);
        for (int64_t row = weights[kN].begin; row < weights[kN].end; row += mc_) {
            const Box pixels = chunk.with(kC, intersect(weights[kN], {row, row + mc_}));
            const StagedPanels y = y_.fetch(View::of(problem_.y, sums.buffers.y), pixels, scratch);
            multiply(y, pixels, x, held, view, weights[kC].begin, sums.accumulate, scratch);
        }
    }

    void finish(const Task& task, const GradientSums& sums) const {
        const Box weights = weights_of(task);
        sums.output.finish(isa(), view_of(weights, sums), weights);
    }

private:
    const Isa& isa() const { return *kernel_.isa; }

    Box weights_of(const Task& task) const {
        const Box box = Box::whole(problem_.w.dims).with(kN, task.box[kC]).with(kC, task.columns);
        return box.moved_by({task.copy * problem_.y_channels_per_group()});
    }

    View view_of(const Box& weights, const GradientSums& sums) const {
        if (sums.is_whole && OutputStage::takes_plain_sums(problem_, kC)) return sums.output.result;
        Coord strides = dense_strides(weights.sizes(), Layout::kChannelsLast);
        strides[kN] = friendly_pitch(strides[kN], isa().real_dtype());
        return View::local(sums.data, weights, strides);
    }

    void multiply(const StagedPanels& y, const Box& pixels, const StagedPanels& x, const Box& held,
                  const View& sums, int64_t first_column, bool accumulate,
                  std::byte* scratch) const {
        const int64_t nr = kernel_.shape.nr;
        WgradArgs args{.a = y.first.data,
                       .a_step = y.first.strides[kW],
                       .a_panel_step = y_.form() == PanelForm::kPanels ? y.step : 0,
                       .b_step = problem_.axes[2].stride * x.first.strides[kW],
                       .segments = segments_.in(scratch),
                       .accumulate = accumulate};
        const Box taps =
            Box::whole(problem_.w.dims).with(kN, {pixels[kC].begin, pixels[kC].begin + 1});
        for_each_row(taps, [&](Coord tap) {
            for (tap[kC] = first_column; tap[kW] < problem_.axes[2].kernel; ++tap[kW]) {
                args.segment_count = list_tap_segments(problem_.axes, tap, y.first, pixels, x.first,
                                                       held, segments_.in(scratch));
                if (args.segment_count == 0 && accumulate) continue;
                RealArray panel(x.first.data, x.first.dtype);
                for (int64_t c = 0; c < held[kC].size(); c += nr, panel = panel + x.step) {
                    args.b = panel.data();
                    args.c = {(sums.reals(tap) + c).data(), sums.strides[kN], pixels[kC].size(),
                              std::min(nr, held[kC].size() - c)};
                    kernel_.run(args);
                }
            }
        });
    }

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    PanelStage x_;
    PanelStage y_;
    int64_t block_rows_ = 0;
    int64_t block_columns_ = 0;
    int64_t mc_ = 0;  // channels of y whose chunk stays in L2
    Scratch::Array<Segment> segments_;
};

}  // namespace

std::unique_ptr<Instance> dense_gradient(InstanceId id, const Kernel<WgradArgs>& kernel) {
    return gradient_instance<DenseGradient>(std::move(id), kernel);
}

}  // namespace convops::cpu
