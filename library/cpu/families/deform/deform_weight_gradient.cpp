#include "cpu/families/deform/deform_weight_gradient.hpp"

#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict DeformWeightGradient::check(const Request& request, const Config& kernel) {
    const Verdict verdict = check_fills_tile(request.problem.x_channels_per_group(), kernel);
    return verdict ? check_sampleable(request.problem) : verdict;
}

DeformWeightGradient::DeformWeightGradient(const Problem& problem, const Config& kernel,
                                           const CpuHardware& cpu)
    : problem_(problem),
      kernel_(kernel),
      cpu_(cpu),
      samples_(problem, isa(), *kernel.sampling),
      y_(isa(), problem.y, PanelForm::kPanels, kernel.shape.mr, 0) {}

// The channels are y's and the columns x's. Each extra part of the channels samples x again.
Work DeformWeightGradient::work() const {
    constexpr int64_t kMostRows = 256;  // whose chunk of y stays in L2
    constexpr int64_t kMostColumns = 128;
    const double sampling = samples_.cycles(kMostColumns);
    return {.channels = {.extent = problem_.y_channels_per_group(),
                         .grain = kernel_.shape.mr,
                         .most = round_up(kMostRows, kernel_.shape.mr),
                         .reread_bytes = sampling * cpu_.l3_bytes_per_cycle},
            .columns = {.extent = problem_.x_channels_per_group(),
                        .grain = kernel_.shape.nr,
                        .most = round_up(kMostColumns, kernel_.shape.nr),
                        .reread_bytes = 2 * bytes_of(problem_.y) + 4 * bytes_of(problem_.offsets)},
            .copies = problem_.groups,
            .cycles = peak_cycles(problem_, isa(), cpu_) + sampling};
}

// A panel of the samples stays in L1.
int64_t DeformWeightGradient::chunk_pixels(const Partition&) const {
    constexpr int64_t kMostPixels = 256;
    return std::min(cpu_.l1_bytes / 2 / (kernel_.shape.nr * isa().real_bytes()), kMostPixels);
}

void DeformWeightGradient::reserve(Scratch& scratch, const Partition& partition,
                                   const Coord& chunk) {
    const int64_t columns = partition.largest_columns();
    block_rows_ = partition.largest()[kC];
    sums_pitch_ = friendly_pitch(problem_.taps() * columns);
    samples_pitch_ = spread_step(round_up(columns, kernel_.shape.nr));
    samples_.reserve(scratch, pixel_count(chunk), columns);
    y_.reserve(scratch, chunk);
    block_ = scratch.reserve_reals(isa(), pixel_count(chunk) * samples_pitch_);
}

Cycles DeformWeightGradient::cycles(const Partition& partition, const Coord&,
                                    int64_t chunks) const {
    const KernelShape& shape = kernel_.shape;
    const int64_t rows = problem_.y_channels_per_group();
    const double tiles = real(problem_.groups * problem_.taps()) * real(ceil_div(rows, shape.mr)) *
                         real(ceil_div(problem_.x_channels_per_group(), shape.nr));
    return {.arithmetic = tiles * real(pixel_count(problem_.y.dims)) *
                          gemm_step_cycles(kernel_, real(std::min(rows, shape.mr)), cpu_),
            .setup = tiles * real(chunks) * (real(shape.mr * kernel_.vectors()) + kColdTileCycles),
            .staging =
                samples_.cycles(partition.largest_columns()) + y_.cycles(real(problem_.y.size())),
            .memory = streaming_cycles(
                bytes_of(problem_.x) + bytes_of(problem_.y) + bytes_of(problem_.w), cpu_)};
}

Box DeformWeightGradient::weights_of(const Task& task) const {
    const Box box = Box::whole(problem_.w.dims).with(kN, task.box[kC]).with(kC, task.columns);
    return box.moved_by({task.copy * problem_.y_channels_per_group()});
}

void DeformWeightGradient::sum(const Task& task, const Box& chunk, const GradientSums& sums,
                               std::byte* scratch) const {
    const int64_t nr = kernel_.shape.nr;
    const Range rows = weights_of(task)[kN];
    const Box sampled =
        chunk.with(kC, task.columns).moved_by({0, task.copy * problem_.x_channels_per_group()});
    const int64_t columns = task.columns.size();
    const View x = View::of(problem_.x, sums.buffers.x);
    const SampleStage::Sampler sampler(samples_, sums.buffers, x, sampled, scratch);
    const StagedPanels y =
        y_.fetch(View::of(problem_.y, sums.buffers.y), chunk.with(kC, rows), scratch);
    const Segment pixels{0, 0, pixel_count(chunk.sizes())};
    WgradArgs args{.a = y.first.data,
                   .a_step = kernel_.shape.mr,
                   .a_panel_step = y.step,
                   .b_step = samples_pitch_,
                   .segments = &pixels,
                   .segment_count = 1,
                   .accumulate = sums.accumulate};
    for (int64_t tap = 0; tap < problem_.taps(); ++tap) {
        sampler.sample(tap, sampled[kC], block_.in(scratch), samples_pitch_);
        for (int64_t c = 0; c < columns; c += nr) {
            args.b = (block_.in(scratch) + c).data();
            args.c = {(sums.data + (tap * columns + c)).data(), sums_pitch_, rows.size(),
                      std::min(nr, columns - c)};
            kernel_.run(args);
        }
    }
}

void DeformWeightGradient::finish(const Task& task, const GradientSums& sums) const {
    const Box weights = weights_of(task);
    Coord strides = dense_strides(weights.sizes(), Layout::kChannelsLast);
    strides[kN] = sums_pitch_;
    sums.output.finish(isa(), View::local(sums.data, weights, strides), weights);
}

}  // namespace convops::cpu
