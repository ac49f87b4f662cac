#include "cpu/families/fft/fft_gradient.hpp"

#include "cpu/data/staging.hpp"

namespace convops::cpu {

FftGradient::FftGradient(const Problem& problem, const Config& config, const CpuHardware& cpu)
    : problem_(problem),
      cpu_(cpu),
      transform_(problem, config, cpu),
      x_width_(choose_width(problem.x_channels_per_group())),
      y_width_(choose_width(problem.y_channels_per_group())),
      depth_(std::min({ceil_div(x_width_, 2), ceil_div(y_width_, 2), tiling().block_count()})) {}

// A part's sums stay in the shared cache. Groups that share a task are never cut.
int64_t FftGradient::choose_width(int64_t channels) const {
    constexpr int64_t kMostChannels = 32;
    if (transform_.group_axis().most > 1) return channels;
    const int64_t fitting = held_bytes(cpu_) / transform_.block_bytes();
    const int64_t most =
        std::clamp<int64_t>(static_cast<int64_t>(std::sqrt(real(fitting))), 1, kMostChannels);
    return ceil_div(channels, ceil_div(channels, most));
}

// Each extra box transforms all the sums back once more.
Work FftGradient::work() const {
    const double filters = real(problem_.w.size() / problem_.taps());
    PixelAxis blocks =
        split_k_axis(tiling().blocks(), 1, real(problem_.w.size()), isa().real_dtype());
    blocks.reread_bytes += filters * transform_.transform_cycles() / streaming_cycles(1, cpu_);
    return {.pixels = blocks,
            .channels = transform_.group_axis(),
            .columns = {.extent = x_parts() * y_parts(), .most = 1},
            .cycles = cycles(1, 1).total(),
            .sums_over_pixels = true};
}

void FftGradient::reserve(Scratch& scratch, const Partition& partition, const Coord&) {
    groups_ = partition.largest()[kC];
    transform_.reserve(scratch);
    x_spectra_ =
        scratch.reserve_reals(isa(), transform_.spectra_reals(groups_ * x_width_ * depth_));
    y_spectra_ =
        scratch.reserve_reals(isa(), transform_.spectra_reals(groups_ * y_width_ * depth_));
    sum_spectra_ =
        scratch.reserve_reals(isa(), transform_.spectra_reals(groups_ * y_width_ * x_width_));
}

Cycles FftGradient::cycles(const Partition& partition, const Coord&, int64_t) const {
    return with_margin(cycles(partition.boxes(), groups_));
}

Cycles FftGradient::cycles(int64_t boxes, int64_t groups) const {
    const double blocks = real(tiling().block_count());
    const double x_channels = real(problem_.x.channels() * y_parts());
    const double x_blocks = blocks * x_channels;
    const double y_blocks = blocks * real(problem_.y.channels() * x_parts());
    const double filters = real(problem_.w.size() / problem_.taps());
    const double rounds = real(boxes) * std::ceil(blocks / real(boxes * depth_));
    const int64_t held = groups * (depth_ * (x_width_ + y_width_) + x_width_ * y_width_);
    return {
        .arithmetic = (x_blocks + y_blocks + filters) * transform_.transform_cycles() +
                      rounds * real(problem_.groups * x_parts() * y_parts()) *
                          transform_.product_cycles(x_width_, y_width_, blocks / rounds),
        .staging = transform_.staging_cycles(problem_.x, tiling().source({}),
                                             tiling().source_elements() * x_channels, x_blocks) +
                   transform_.staging_cycles(problem_.y, tiling().results({}),
                                             real(problem_.y.size() * x_parts()), y_blocks) +
                   transform_.staging_cycles(problem_.w, tiling().taps(),
                                             2 * real(problem_.w.size()), filters),
        .memory = (bytes_of(problem_.x) + bytes_of(problem_.y) + bytes_of(problem_.w)) /
                      cpu_.l3_bytes_per_cycle +
                  transform_.spectra_cycles(x_blocks + y_blocks + rounds * filters, held)};
}

Box FftGradient::weights_of(const Task& task) const {
    const int64_t outputs = problem_.y_channels_per_group();
    const int64_t y_first = task.columns.begin / x_parts() * y_width_;
    const int64_t x_first = task.columns.begin % x_parts() * x_width_;
    const Range groups = task.box[kC];
    Box box = Box::whole(problem_.w.dims);
    box[kN] = {groups.begin * outputs + y_first,
               (groups.end - 1) * outputs + std::min(y_first + y_width_, outputs)};
    box[kC] = intersect(box[kC], {x_first, x_first + x_width_});
    return box;
}

// Returns a matrix of the task's channels of y by a group's of x.
Spectra FftGradient::sum_spectra(const Task& task, const Buffers& buffers,
                                 std::byte* scratch) const {
    const Box weights = weights_of(task);
    const Range groups = task.box[kC];
    const int64_t inputs = problem_.x_channels_per_group();
    const Range x_channels{groups.begin * inputs + weights[kC].begin,
                           (groups.end - 1) * inputs + weights[kC].end};
    const Range y_channels = weights[kN];
    const Signal x{View::of(problem_.x, buffers.x), Repeats::of(problem_, problem_.x)};
    const Signal y{.view = View::of(problem_.y, buffers.y), .is_scaled = true};
    const Spectra xs = transform_.spectra(x_spectra_.in(scratch), x_channels.size(), depth_);
    const Spectra ys = transform_.spectra(y_spectra_.in(scratch), y_channels.size(), depth_);
    const Spectra sums =
        transform_.spectra(sum_spectra_.in(scratch), y_channels.size(), weights[kC].size());
    const int64_t rows = weights[kC].size();
    const int64_t columns = y_channels.size() / groups.size();
    const int64_t blocks = pixel_count(task.box.sizes());
    for_each_block(task.box, [&](int64_t index, const Coord& block) {
        const int64_t term = index % depth_;
        transform_.forward(x, tiling().source(block).with(kC, x_channels),
                           xs.from(0, term).transposed(), scratch);
        transform_.forward(y, tiling().results(block).with(kC, y_channels),
                           ys.from(0, term).transposed(), scratch);
        if (term + 1 < depth_ && index + 1 < blocks) return;
        for (int64_t g = 0; g < groups.size(); ++g) {
            transform_.multiply({.a = xs.from(g * rows, 0),
                                 .b = ys.from(g * columns, 0),
                                 .c = sums.from(g * columns, 0).transposed(),
                                 .rows = rows,
                                 .columns = columns,
                                 .terms = term + 1,
                                 .accumulate = index >= depth_});
        }
    });
    return sums;
}

void FftGradient::sum(const Task& task, const Box&, const GradientSums& sums,
                      std::byte* scratch) const {
    const Spectra spectra = sum_spectra(task, sums.buffers, scratch);
    const Box weights = weights_of(task);
    const View taps = View::planar(sums.data, weights);
    const Placement filter = tiling().taps().with(kC, weights[kC]);
    for (int64_t c = weights[kN].begin; c < weights[kN].end; ++c) {
        transform_.inverse(
            spectra.from(c - weights[kN].begin, 0), filter.with(kN, {c, c + 1}), scratch,
            [&](const View& finished, const Box& box) { stage(isa(), finished, taps, box); });
    }
}

void FftGradient::finish(const Task& task, const GradientSums& sums) const {
    const Box weights = weights_of(task);
    sums.output.finish(isa(), View::planar(sums.data, weights), weights);
}

}  // namespace convops::cpu
