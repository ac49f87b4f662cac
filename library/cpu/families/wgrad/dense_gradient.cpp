#include "cpu/families/wgrad/dense_gradient.hpp"

#include "cpu/families/checks.hpp"
#include "cpu/families/wgrad/tap_segments.hpp"

namespace convops::cpu {

Verdict DenseGradient::check(const Request& request, const Config& kernel) {
    Verdict verdict = check_fills_tile(request.problem.x_channels_per_group(), kernel);
    if (verdict)
        verdict = check_operand_dtype(request.problem.y, "both activations", kernel.types.b);
    return verdict ? check_tileable(request.problem) : verdict;
}

DenseGradient::DenseGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu)
    : problem_(problem), kernel_(kernel), cpu_(cpu), y_rows_(isa(), problem.y, {}) {}

// The channels are y's and the columns x's. A square block stages the least for its work, and each
// extra part of one operand's channels stages all of the other again.
Work DenseGradient::work() const {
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

int64_t DenseGradient::chunk_pixels(const Partition&) const {
    constexpr int64_t kChunkPixels = 384;  // of x, along rows
    return kChunkPixels / std::min<int64_t>(problem_.axes[2].stride, 2);
}

void DenseGradient::reserve(Scratch& scratch, const Partition& partition, const Coord& chunk) {
    const KernelShape& shape = kernel_.shape;
    const int64_t pixels = pixel_count(chunk);
    block_rows_ = round_up(partition.largest()[kC], shape.mr);
    block_columns_ = round_up(partition.largest_columns(), shape.nr);
    const int64_t fitting = std::max(cpu_.l2_bytes / 2 / (pixels * size_of(DType::kF32)), shape.mr);
    mc_ = round_up(ceil_div(block_rows_, ceil_div(block_rows_, fitting)), shape.mr);
    x_step_ = PanelBuffer::step_for(pixel_count(windows_bound(chunk, problem_)), shape.nr);
    y_step_ = PanelBuffer::step_for(pixels, shape.mr);
    x_panels_ = scratch.reserve<float>(block_columns_ / shape.nr * x_step_);

    // y's panels pay only if they are read often, which is sooner where its rows conflict in cache.
    // They are too narrow to be transposed into.
    constexpr int64_t kManyReadings = 32;
    constexpr int64_t kManyConflictingReadings = 6;
    const int64_t pitch = problem_.y.channels();
    const int64_t readings = block_columns_ / shape.nr * problem_.taps();
    packs_y_ =
        kernel_.multiplies_pairs() ||
        readings >= (friendly_pitch(pitch) == pitch ? kManyReadings : kManyConflictingReadings);
    if (packs_y_) y_panels_ = scratch.reserve<float>(mc_ / shape.mr * y_step_);
    if (!packs_y_ || problem_.y.strides[kC] != 1) y_rows_.reserve(scratch, {1, mc_, 1, 1, pixels});
    segments_ = scratch.reserve<Segment>(chunk[kN] * chunk[kD] * chunk[kH]);
}

int64_t DenseGradient::block_floats() const {
    return block_rows_ * (problem_.taps() * block_columns_ + kMaxLanes);
}

Cycles DenseGradient::cycles(const Partition& partition, const Coord& chunk, int64_t chunks) const {
    constexpr double kTileStartCycles = 30;
    const KernelShape& shape = kernel_.shape;
    const int64_t rows = problem_.y_channels_per_group();
    const int64_t panels = problem_.groups * ceil_div(problem_.x_channels_per_group(), shape.nr);
    const auto step = [&](int64_t tile_rows) {
        return tile_rows == 0 ? 0
                              : gemm_step_cycles(kernel_, real(tile_rows), cpu_) / real(shape.kr);
    };
    double pixels = real(pixel_count(problem_.y.dims));
    for (const Axis& axis : problem_.axes) pixels *= share_off_padding(axis);
    const double calls = real(panels * problem_.taps() * chunks);
    const double row_parts = real(partition.channel_parts() * ceil_div(block_rows_, mc_));
    const double staged_x =
        real(chunks * panels * shape.nr) * real(pixel_count(windows_bound(chunk, problem_)));
    const double y_element =
        staging_cycles(isa(), problem_.y, kC) + (packs_y_ ? 1 / real(shape.mr) : 0);
    return {.arithmetic = real(panels * problem_.taps()) * pixels *
                          (real(rows / shape.mr) * step(shape.mr) + step(rows % shape.mr)),
            .setup = calls * (real(ceil_div(rows, shape.mr)) *
                                  (real(shape.mr * kernel_.vectors()) + kTileStartCycles) +
                              row_parts * kPassSetupCycles),
            .staging = staged_x * staging_cycles(isa(), problem_.x, kC) +
                       real(problem_.y.size()) * y_element,
            .memory = streaming_cycles(
                bytes_of(problem_.x) + bytes_of(problem_.y) + bytes_of(problem_.w), cpu_)};
}

Box DenseGradient::weights_of(const Task& task) const {
    const Box box = Box::whole(problem_.w.dims).with(kN, task.box[kC]).with(kC, task.columns);
    return box.moved_by({task.copy * problem_.y_channels_per_group()});
}

View DenseGradient::view_of(const Box& weights, const GradientSums& sums) const {
    if (sums.is_whole && OutputStage::takes_plain_sums(problem_, kC)) return sums.output.result;
    Coord strides = dense_strides(weights.sizes(), Layout::kChannelsLast);
    strides[kN] = friendly_pitch(strides[kN]);
    return View::local(sums.data, weights, strides);
}

void DenseGradient::sum(const Task& task, const Box& chunk, const GradientSums& sums,
                        std::byte* scratch) const {
    const Box weights = weights_of(task);
    const Box reach = windows_of(chunk, problem_.axes).with(kC, task.columns);
    const PanelBuffer x{
        x_panels_.in(scratch),
        reach.moved_by({0, task.copy * problem_.x_channels_per_group()}).within(problem_.x.dims),
        kernel_.shape.nr, x_step_};
    if (pixel_count(x.box.sizes()) > 0)
        stage_panels(isa(), View::of(problem_.x, sums.buffers.x), x);
    if (kernel_.multiplies_pairs()) pair_up_panels(isa(), x, problem_.axes[2].stride);
    const View view = view_of(weights, sums);
    for (int64_t row = weights[kN].begin; row < weights[kN].end; row += mc_) {
        const Box pixels = chunk.with(kC, intersect(weights[kN], {row, row + mc_}));
        multiply(fetch_y(sums.buffers, pixels, scratch), pixels, x, view, weights[kC].begin,
                 sums.accumulate, scratch);
    }
}

void DenseGradient::finish(const Task& task, const GradientSums& sums) const {
    const Box weights = weights_of(task);
    sums.output.finish(isa(), view_of(weights, sums), weights);
}

// If it is in panels, the view is of the first.
View DenseGradient::fetch_y(const Buffers& buffers, const Box& pixels, std::byte* scratch) const {
    View y = View::of(problem_.y, buffers.y);
    if (!packs_y_ || y.strides[kC] != 1) y = y_rows_.fetch(y, pixels, scratch);
    if (!packs_y_) return y;
    const PanelBuffer panels{y_panels_.in(scratch), pixels, kernel_.shape.mr, y_step_};
    stage_panels(isa(), y, panels);
    if (kernel_.multiplies_pairs()) pair_up_panels(isa(), panels, 1);
    return panels.panel(0);
}

void DenseGradient::multiply(const View& y, const Box& pixels, const PanelBuffer& x,
                             const View& sums, int64_t first_column, bool accumulate,
                             std::byte* scratch) const {
    WgradArgs args{.a = y.data,
                   .a_step = y.strides[kW],
                   .a_panel_step = packs_y_ ? y_step_ : 0,
                   .b_step = problem_.axes[2].stride * x.width,
                   .segments = segments_.in(scratch),
                   .accumulate = accumulate};
    const View first_x = x.panel(0);
    const Box taps = Box::whole(problem_.w.dims).with(kN, {pixels[kC].begin, pixels[kC].begin + 1});
    for_each_row(taps, [&](Coord tap) {
        for (tap[kC] = first_column; tap[kW] < problem_.axes[2].kernel; ++tap[kW]) {
            args.segment_count = list_tap_segments(problem_.axes, tap, y, pixels, first_x, x.box,
                                                   segments_.in(scratch));
            if (args.segment_count == 0 && accumulate) continue;
            const float* panel = x.data;
            for (int64_t c = 0; c < x.box[kC].size(); c += x.width, panel += x.step) {
                args.b = panel;
                args.c = {sums.floats(tap) + c, sums.strides[kN], pixels[kC].size(),
                          std::min(x.width, x.box[kC].size() - c)};
                kernel_.run(args);
            }
        }
    });
}

}  // namespace convops::cpu
