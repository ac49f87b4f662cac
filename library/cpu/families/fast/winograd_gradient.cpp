#include "cpu/families/fast/winograd_gradient.hpp"

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {
namespace {

InputStage whole_vectors(const Isa& isa, const Problem& problem, const Tensor& tensor) {
    return {isa,
            tensor,
            {.channel_multiple = isa.lanes},
            tensor.channels() / problem.groups % isa.lanes == 0,
            Repeats::of(problem, tensor)};
}

}  // namespace

Verdict WinogradGradient::check(const Request& request, const Config& config) {
    if (const Verdict verdict = ToomCookTiling::check(request.problem, request.options); !verdict) {
        return verdict;
    }
    const ToomCookTiling tiling(request.problem, *config.fast, config.points);
    if (tiling.points() == 1) return refuse("needs windows that overlap");
    if (const Verdict verdict = tiling.check_tiles(request.options); !verdict) return verdict;
    return check_fills_tile(request.problem.x_channels_per_group(), config);
}

WinogradGradient::WinogradGradient(const Problem& problem, const Config& config,
                                   const CpuHardware& cpu)
    : problem_(problem),
      config_(config),
      cpu_(cpu),
      tiling_(problem, *config.fast, config.points),
      x_input_(whole_vectors(isa(), problem, problem.x)),
      y_input_(whole_vectors(isa(), problem, problem.y)) {}

// The channels are y's and the columns x's. Each extra part of one transforms all of the other
// again.
Work WinogradGradient::work() const {
    constexpr int64_t kMostRows = 128;
    constexpr int64_t kMostColumns = 128;
    constexpr int64_t kLeastBoxTiles = 16;
    const int64_t rows = problem_.y_channels_per_group();
    const int64_t columns = problem_.x_channels_per_group();
    const double points = real(problem_.groups * pieces() * tiling_.points());
    const double channel_cycles = points * real(tiles()) * tiling_.point_cycles(isa());
    const double channel_bytes = channel_cycles / streaming_cycles(1, cpu_);
    const double sums = points * real(rows * columns);
    return {.pixels = split_k_axis(tiling_.cells(),
                                   ceil_div(kLeastBoxTiles, tiling_.tiles_per_cell()), sums),
            .channels = {.extent = rows,
                         .grain = kMaxLanes,
                         .most = kMostRows,
                         .reread_bytes = channel_bytes * real(columns)},
            .columns = {.extent = columns,
                        .grain = config_.shape.nr,
                        .most = kMostColumns,
                        .reread_bytes = channel_bytes * real(rows)},
            .copies = problem_.groups * pieces(),
            .cycles = sums * real(tiles()) / (cpu_.fmas_per_cycle * real(isa().lanes)) +
                      channel_cycles * real(rows + columns),
            .sums_over_pixels = true};
}

int64_t WinogradGradient::chunk_pixels(const Partition&) const {
    constexpr int64_t kChunkTiles = 72;
    return std::max<int64_t>(kChunkTiles / tiling_.tiles_per_cell(), 1);
}

void WinogradGradient::reserve(Scratch& scratch, const Partition& partition, const Coord& chunk) {
    Coord y_sizes = phase().results_of(Box::whole(chunk)).sizes();
    Coord x_sizes = windows_bound(y_sizes, problem_);
    y_sizes[kC] = partition.largest()[kC];
    x_sizes[kC] = round_up(partition.largest_columns(), config_.shape.nr);
    x_ = PointMatrices::of(phase().tiles_in(y_sizes), x_sizes[kC]);
    y_ = PointMatrices::of(phase().tiles_in(y_sizes), y_sizes[kC]);
    sums_ = PointMatrices::of(y_sizes[kC], x_sizes[kC]);
    x_input_.reserve(scratch, x_sizes);
    y_input_.reserve(scratch, y_sizes);
    room_ = scratch.reserve<float>(TileTransform::kRoomFloats);
    x_points_ = scratch.reserve<float>(tiling_.points() * x_.point_step);
    y_points_ = scratch.reserve<float>(tiling_.points() * y_.point_step);
}

Cycles WinogradGradient::cycles(const Partition& partition, const Coord&, int64_t chunks) const {
    constexpr double kFinishPointCycles = 1;  // for each sum, which comes from a far cache
    const KernelShape& shape = config_.shape;
    const int64_t rows = problem_.y_channels_per_group();
    const int64_t columns = problem_.x_channels_per_group();
    const double copies = real(problem_.groups * pieces());
    const double row_tiles = real(ceil_div(rows, shape.mr));
    const double register_tiles =
        real(problem_.groups * tiling_.products() * ceil_div(columns, shape.nr)) * row_tiles;
    const double points = copies * real(tiling_.points());
    return {.arithmetic = register_tiles * real(tiles()) *
                          gemm_step_cycles(config_, real(rows) / row_tiles, cpu_),
            .setup = register_tiles * real(chunks) *
                         (real(2 * shape.mr * config_.vectors()) + kColdTileCycles) +
                     2 * copies * real(tiles()) * kTransformCallCycles,
            .staging = points * real(tiles() * (rows + columns)) * tiling_.point_cycles(isa()) +
                       points * real(rows * columns) * kFinishPointCycles +
                       real(pieces()) *
                           (x_input_.cycles(real(problem_.x.size() * partition.channel_parts())) +
                            y_input_.cycles(real(problem_.y.size() * partition.column_parts()))),
            .memory = streaming_cycles(
                bytes_of(problem_.x) + bytes_of(problem_.y) + bytes_of(problem_.w), cpu_)};
}

void WinogradGradient::transform_y(const View& operand, const Box& results,
                                   std::byte* scratch) const {
    const View y = y_input_.fetch(operand, results, scratch);
    const TileTransform transform(phase(), &AxisTransform::gradients, room_.in(scratch));
    ImageTiles image = ImageTiles::of_results(phase(), y, results);
    const TileOffsets offsets = even_offsets(y_.point_step);
    TileSide points{y_points_.in(scratch), offsets.data(), y_.pitch};
    phase().for_each_run(results, [&](const Coord& at, int64_t run) {
        image.for_each_part(at, run, [&](const Coord&, const TileSide& side, int64_t tiles) {
            transform.run(side, points, tiles, results[kC].size());
            points.data += tiles * points.step;
        });
    });
}

void WinogradGradient::sum(const Task& task, const Box& chunk, const GradientSums& sums,
                           std::byte* scratch) const {
    const int64_t group = task.copy / pieces();
    const AxisCounts piece = position_in(phase().pieces(), task.copy % pieces());
    const Box results = phase().results_of(chunk).with(kC, task.box[kC]);
    const Box held = phase().source_of(
        results.with(kC, task.columns).moved_by({0, group * problem_.x_channels_per_group()}),
        problem_.x.dims);
    const TileOffsets offsets = even_offsets(x_.point_step);
    const TileTransform to_points(phase(), &AxisTransform::source, room_.in(scratch));
    const View x = x_input_.fetch(View::of(problem_.x, sums.buffers.x), held, scratch);
    TileSide points{x_points_.in(scratch), offsets.data(), x_.pitch};
    phase().for_each_run(results, [&](const Coord& at, int64_t run) {
        transform_piece(to_points, phase(), piece, at, run, x, held, points);
        points.data += run * points.step;
    });
    transform_y(View::of(problem_.y, sums.buffers.y),
                results.moved_by({0, group * problem_.y_channels_per_group()}), scratch);

    const int64_t nr = config_.shape.nr;
    Segment tiles{};
    WgradArgs args{.a_step = y_.pitch,
                   .b_step = x_.pitch,
                   .segments = &tiles,
                   .segment_count = 1,
                   .accumulate = sums.accumulate};
    phase().for_each_point([&](int64_t point, const AxisCounts& counting) {
        const bool counts = std::ranges::equal(piece, counting, std::less{});
        if (!counts && sums.accumulate) return;
        tiles.depth = counts ? phase().tiles_in(results.sizes()) : 0;
        args.a = y_points_.in(scratch) + point * y_.point_step;
        for (int64_t c = 0; c < task.columns.size(); c += nr) {
            args.b = x_points_.in(scratch) + point * x_.point_step + c;
            args.c = {sums.data.floats() + point * sums_.point_step + c, sums_.pitch,
                      task.box[kC].size(), std::min(nr, task.columns.size() - c)};
            config_.run(args);
        }
    });
}

// Tap t takes the place of point t.
[[gnu::noinline]] void WinogradGradient::transform_to_taps(float* sums, const Task& task) const {
    alignas(kCacheLineBytes) std::array<float, TileTransform::kRoomFloats> room;
    const TileTransform transform(phase(), &AxisTransform::weight_sums, room.data());
    const TileOffsets offsets = even_offsets(sums_.point_step);
    const TileSide rows{sums, offsets.data(), sums_.pitch};
    transform.run(rows, rows, task.box[kC].size(), task.columns.size());
}

void WinogradGradient::finish(const Task& task, const GradientSums& sums) const {
    transform_to_taps(sums.data.floats(), task);
    const AxisCounts piece = position_in(phase().pieces(), task.copy % pieces());
    OutputViews output = sums.output;
    Box box = Box{{{task.box[kC], task.columns}}}.moved_by(
        {task.copy / pieces() * problem_.y_channels_per_group()});
    for (int a = 0; a < 3; ++a) {
        const TiledPhase& along = phase()[a];
        output =
            output.member(static_cast<Dim>(kD + a), along.first_tap(piece[a]), along.tap_spacing());
        box[kD + a] = {0, along.taps_of(piece[a])};
    }
    const AxisCounts taps = phase().taps();
    const int64_t step = sums_.point_step;
    const Coord strides{sums_.pitch, 1, taps[1] * taps[2] * step, taps[2] * step, step};
    output.finish(isa(), View::local(sums.data, box, strides), box);
}

}  // namespace convops::cpu
