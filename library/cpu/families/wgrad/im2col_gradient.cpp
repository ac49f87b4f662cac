// The weight gradient for AMX, which wants long sums in whole steps. A chunk of pixels is
// one matrix product, by the indirect GEMM's kernel for bf16:
//
//     A    y transposed          [channel of y][pixel]
//     B    the windows of x      [panel][pair of pixels][tap and channel of x][2]
//
// Both have zeros where a row of the image ends in half a pair, and up to a whole step.
#include "cpu/data/conv_geometry.hpp"
#include "cpu/data/input_stage.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/wgrad/instances.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {
namespace {

constexpr int64_t kPair = 2;
constexpr int64_t kTermBytes = size_of(DType::kBF16);
constexpr int64_t kStepTerms = kAmxStepWords * kPair;
constexpr int64_t kIm2colChunkPixels = 384;  // a tile's rows of A then take half of L1

// The terms of a chunk's sums, with each row in whole pairs.
int64_t paired_pixels(Coord chunk) {
    chunk[kW] = round_up(chunk[kW], kPair);
    return pixel_count(chunk);
}

int64_t padded_terms(const Coord& chunk) { return round_up(paired_pixels(chunk), kStepTerms); }

// Those of a chunk whose pixels are `step` elements apart, and whose channels are `channel_step`.
Coord paired_strides(Coord chunk, int64_t step, int64_t channel_step) {
    chunk[kC] = step;
    chunk[kW] = round_up(chunk[kW], kPair);
    Coord strides = dense_strides(chunk, Layout::kChannelsLast);
    strides[kC] = channel_step;
    return strides;
}

bool joins_row_of_taps(const Problem& problem) {
    const Axis& width = problem.axes[2];
    return problem.x_channels_per_group() < kFewChannels && width.kernel > 1 && width.dilation == 1;
}

bool reaches_padding(const Axis& axis) { return axis.pad > 0 || axis.overhang() > 0; }

class Im2colGradient {
public:
    using Config = Kernel<IgemmArgs>;

    static Verdict check(const Request& request, const Config& kernel) {
        const Problem& problem = request.problem;
        for (const Verdict& verdict :
             {check_operand_dtype(problem.x, "both activations", kernel.types.b),
              check_operand_dtype(problem.y, "both activations", kernel.types.a),
              check_tileable(problem)}) {
            if (!verdict) return verdict;
        }
        const Verdict verdict =
            check_fills_tile(problem.taps() * problem.x_channels_per_group(), kernel);
        return verdict ? check_system_allows(*kernel.isa) : verdict;
    }

    Im2colGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu)
        : problem_(problem),
          kernel_(kernel),
          cpu_(cpu),
          joins_taps_(joins_row_of_taps(problem)),
          x_(isa(), problem.x, {.dtype = DType::kBF16, .channel_multiple = kPair},
             !joins_taps_ && std::ranges::none_of(problem.axes, reaches_padding),
             Repeats::of(problem, problem.x)) {}

    // The channels are y's and the columns x's. Each extra part of the channels stages every tap
    // again, so a block is as tall as L2 allows.
    Work work() const {
        const KernelShape& shape = kernel_.shape;
        const int64_t rows = problem_.y_channels_per_group();
        const int64_t most_rows =
            std::max(cpu_.l2_bytes / 8 / (kIm2colChunkPixels * kTermBytes), shape.mr);
        const int64_t most_sums = cpu_.l2_bytes / 2 / size_of(DType::kF32);
        const int64_t most_columns = most_sums / (std::min(rows, most_rows) * problem_.taps());
        const double windows_bytes = real(problem_.taps() * problem_.x.channels() * kTermBytes) *
                                     real(pixel_count(problem_.y.dims));
        return {.channels = {.extent = rows,
                             .grain = shape.mr,
                             .most = most_rows,
                             .reread_bytes = windows_bytes},
                .columns = {.extent = problem_.x_channels_per_group(),
                            .grain = shape.nr,
                            .most = std::max(most_columns, shape.nr),
                            .reread_bytes = 2 * bytes_of(problem_.y)},
                .copies = problem_.groups,
                .cycles = problem_.work() /
                              (real(shape.kr * isa().lanes) * products_per_cycle(kernel_, cpu_)) +
                          streaming_cycles(windows_bytes + bytes_of(problem_.y), cpu_)};
    }

    int64_t chunk_pixels(const Partition&) const { return kIm2colChunkPixels; }

    void reserve(Scratch& scratch, const Partition& partition, const Coord& chunk) {
        const int64_t nr = kernel_.shape.nr;
        const int64_t terms = padded_terms(chunk);
        const int64_t columns =
            round_up(problem_.taps() * tap_columns(partition.largest_columns()), nr);
        block_rows_ = partition.largest()[kC];
        sums_pitch_ = friendly_pitch(columns);
        nc_ = std::clamp(cpu_.l2_bytes / 8 / (terms * kTermBytes) / nr * nr, nr, columns);
        Coord reach = windows_of(Box::whole(chunk), problem_.axes).sizes();
        reach[kC] = partition.largest_columns();
        staged_bytes_ = x_.in_place() ? 0 : x_.layout().bytes(reach);
        x_.reserve(scratch, reach);
        a_ = scratch.reserve<uint16_t>(block_rows_ * friendly_pitch(terms, DType::kBF16));
        b_ = scratch.reserve<uint16_t>(nc_ * terms);
        a_offsets_ = scratch.reserve<int64_t>(block_rows_);
        c_offsets_ = scratch.reserve<int64_t>(block_rows_);
    }

    Verdict check_blocking() const { return check_staged_bytes(real(staged_bytes_)); }

    int64_t block_sums() const { return block_rows_ * sums_pitch_; }

    Cycles cycles(const Partition& partition, const Coord& chunk, int64_t chunks) const {
        const KernelShape& shape = kernel_.shape;
        const int64_t inputs = problem_.x_channels_per_group();
        const double words = real(padded_terms(chunk) / kPair);
        const double panels = real(chunks * problem_.groups *
                                   ceil_div(problem_.taps() * tap_columns(inputs), shape.nr));
        const double tiles = panels * real(ceil_div(problem_.y_channels_per_group(), shape.mr));
        const double stagings = real(partition.channel_parts());
        const double reach =
            real(pixel_count(windows_of(Box::whole(chunk), problem_.axes).sizes()));
        return {.arithmetic = tiles * words * gemm_step_cycles(kernel_, real(shape.mr), cpu_),
                .setup = tiles * real(shape.mr * kernel_.vectors()) +
                         panels * stagings * kPassSetupCycles,
                .staging =
                    stagings * (x_.cycles(reach * real(chunks * problem_.x.channels())) +
                                panels * words * real(kernel_.vectors()) * 2 * kCopyVectorCycles) +
                    real(partition.column_parts() * problem_.y.size()) *
                        staging_cycles(isa(), problem_.y, kW),
                .memory = streaming_cycles(
                    bytes_of(problem_.x) + bytes_of(problem_.y) + bytes_of(problem_.w), cpu_)};
    }

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const {
        const int64_t nr = kernel_.shape.nr;
        const Box reach = windows_of(chunk, problem_.axes)
                              .with(kC, task.columns)
                              .moved_by({0, task.copy * problem_.x_channels_per_group()});
        View x = View::of(problem_.x, sums.buffers.x);
        if (!x_.in_place()) {
            x = x_.fetch_padded(x, reach, reach.within(problem_.x.dims), 0, scratch);
        }

        const Range rows = weights_of(task)[kN];
        const Segment segment{0, 0, padded_terms(chunk.sizes())};
        const int64_t pitch = friendly_pitch(segment.depth, DType::kBF16);
        stage_y(View::of(problem_.y, sums.buffers.y), chunk.with(kC, rows), pitch, a_.in(scratch));
        for (int64_t row = 0; row < rows.size(); ++row) {
            a_offsets_.in(scratch)[row] = row * pitch;
            c_offsets_.in(scratch)[row] = row * sums_pitch_;
        }

        IgemmArgs args{.a = a_.in(scratch),
                       .a_offsets = a_offsets_.in(scratch),
                       .c_offsets = c_offsets_.in(scratch),
                       .rows = rows.size(),
                       .b = b_.in(scratch),
                       .segments = &segment,
                       .segment_count = 1,
                       .panel_columns = nr,
                       .b_panel_step = segment.depth * nr};
        const int64_t columns = problem_.taps() * tap_columns(task.columns.size());
        for (int64_t first = 0; first < columns; first += nc_) {
            args.columns = std::min(nc_, columns - first);
            for (int64_t c = 0; c < args.columns; c += nr) {
                stage_panel(x, reach, chunk.sizes(), {first + c, std::min(first + c + nr, columns)},
                            b_.in(scratch) + c * segment.depth);
            }
            args.store = {.c = sums.data.floats() + first,
                          .dtype = DType::kF32,
                          .accumulate = sums.accumulate};
            kernel_.run(args);
        }
    }

    void finish(const Task& task, const GradientSums& sums) const {
        const Box weights = weights_of(task);
        Coord sizes = weights.sizes();
        sizes[kC] = tap_columns(sizes[kC]);
        Coord strides = dense_strides(sizes, Layout::kChannelsLast);
        strides[kN] = sums_pitch_;
        sums.output.finish(isa(), View::local(sums.data, weights, strides), weights);
    }

private:
    const Isa& isa() const { return *kernel_.isa; }

    // Joined taps bring the spare channel of a staged pixel with them. Its sums are dropped.
    int64_t tap_columns(int64_t channels) const {
        return joins_taps_ ? round_up(channels, kPair) : channels;
    }

    Box weights_of(const Task& task) const {
        const Box box = Box::whole(problem_.w.dims).with(kN, task.box[kC]).with(kC, task.columns);
        return box.moved_by({task.copy * problem_.y_channels_per_group()});
    }

    void stage_y(const View& y, const Box& pixels, int64_t pitch, uint16_t* to) const {
        const Coord chunk = pixels.sizes();
        stage_pairs(isa(), y,
                    View::local(to, pixels, paired_strides(chunk, 1, pitch), DType::kBF16), pixels,
                    kW);
        for (int64_t row = 0; row < chunk[kC]; ++row, to += pitch) {
            std::fill(to + paired_pixels(chunk), to + padded_terms(chunk), 0);
        }
    }

    // Some columns, up to a panel, in runs that lie end to end in x.
    void stage_panel(const View& x, const Box& reach, const Coord& chunk, Range columns,
                     uint16_t* to) const {
        const int64_t nr = kernel_.shape.nr;
        const int64_t run_taps = joins_taps_ ? problem_.axes[2].kernel : 1;
        const int64_t run_columns = run_taps * tap_columns(reach[kC].size());
        const Tensor taps{
            .dims = {1, 1, problem_.w.dims[kD], problem_.w.dims[kH], problem_.w.dims[kW]}};
        for (int64_t column = columns.begin; column < columns.end;) {
            const int64_t run = column / run_columns;
            const int64_t end = std::min((run + 1) * run_columns, columns.end);
            const Coord tap = taps.coord(run * run_taps);
            View from = x;
            from.origin = x.offset(reach.first()) + column % run_columns;
            for (const Dim dim : {kD, kH, kW}) {
                const Axis& axis = problem_.axes[dim - kD];
                from = from.member(dim, tap[dim] * axis.dilation, axis.stride);
            }
            const View local{to + (column - columns.begin) * kPair, DType::kBF16,
                             paired_strides(chunk, nr, kPair)};
            stage_pairs(isa(), from, local, Box::whole(chunk).with(kC, {0, end - column}), kW);
            column = end;
        }
        std::fill(to + paired_pixels(chunk) * nr, to + padded_terms(chunk) * nr, 0);
    }

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    bool joins_taps_;  // those of a row lie end to end in x, and are copied together
    InputStage x_;
    int64_t staged_bytes_ = 0;
    int64_t block_rows_ = 0;
    int64_t sums_pitch_ = 0;
    int64_t nc_ = 0;  // the columns of B that are staged at a time
    Scratch::Array<uint16_t> a_;
    Scratch::Array<uint16_t> b_;
    Scratch::Array<int64_t> a_offsets_;
    Scratch::Array<int64_t> c_offsets_;
};

}  // namespace

std::unique_ptr<Instance> im2col_gradient(InstanceId id, const Kernel<IgemmArgs>& kernel) {
    return gradient_instance<Im2colGradient>(std::move(id), kernel);
}

}  // namespace convops::cpu
