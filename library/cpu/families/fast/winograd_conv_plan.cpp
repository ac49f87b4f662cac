// Which problems Winograd takes, how they are cut up, and what that is expected to cost.
#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/fast/winograd_conv.hpp"

namespace convops::cpu {

Verdict WinogradConv::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    if (!request.options.allows_winograd()) return refuse("needs the Winograd permission");
    for (const Axis& axis : {problem.axes[1], problem.axes[2]}) {
        if (axis.kernel != 3 || axis.stride != 1 || axis.dilation != 1) {
            return refuse("needs 3x3 adjacent taps, at stride 1");
        }
    }
    if (std::min(problem.x_channels_per_group(), problem.y_channels_per_group()) < kFewChannels) {
        return refuse("needs at least {} inputs and outputs per group", kFewChannels);
    }
    if (const Verdict verdict = check_tileable(problem); !verdict) return verdict;
    return check_fills_tile(problem.result().channels() / problem.groups, config.kernel.tile,
                            config.kernel.isa->lanes);
}

WinogradConv::WinogradConv(const Request& request, const Config& config)
    : problem_(request.problem),
      config_(config),
      geometry_(problem_),
      packs_on_each_run_(!request.options.packed_weights),
      threads_(request.options.threads),
      width_(config.kernel.tile.vectors * isa().lanes),
      panels_(ceil_div(geometry_.result_per_group, width_)),
      direct_source_(is_direct(geometry_.source, kC)),
      direct_result_(OutputStage::takes_sums(problem_, kC)) {
    const int64_t workers = workers_for(problem_.work() / real(4 * isa().lanes), request.options);
    choose_blocking(request.hardware, workers);

    Coord box = squares_.largest();
    const int64_t squares = pixel_count(box);
    const int64_t source_squares = squares / box[kD] * geometry_.axes[0].source_bound(box[kD]);
    source_pitch_ = friendly_pitch(round_up(geometry_.source_per_group, kMaxLanes));
    source_point_step_ = spread_step(source_squares * source_pitch_);
    sum_point_step_ = spread_step(squares * nc_panels_ * width_);
    box[kH] *= side();
    box[kW] *= side();

    Scratch scratch;
    if (!direct_source_) {
        staged_ = scratch.reserve<float>(geometry_.source_pixel_bound(box) * source_pitch_);
    }
    if (!direct_result_) sums_ = scratch.reserve<float>(pixel_count(box) * nc_panels_ * width_);
    source_points_ = scratch.reserve<float>(points() * source_point_step_);
    sum_points_ = scratch.reserve<float>(points() * sum_point_step_);
    source_offsets_ = scratch.reserve<int64_t>(squares);
    sum_offsets_ = scratch.reserve<int64_t>(squares);
    segments_ = scratch.reserve<Segment>(problem_.axes[0].kernel);
    scheduler_ =
        TaskScheduler(workers, squares_.count() * problem_.groups * panel_blocks_, scratch);
}

void WinogradConv::choose_blocking(const Hardware& hardware, int64_t workers) {
    constexpr int64_t kFewSquares = 42;
    constexpr int64_t kManySquares = 72;
    constexpr int64_t kRoundChannels = 32;
    Coord dims = problem_.result().dims;
    dims[kH] = ceil_div(dims[kH], side());
    dims[kW] = ceil_div(dims[kW], side());

    // All the weights pass over each box. The more they are, the further off they come from, and
    // the more squares it takes to pay for that.
    const int64_t rows = config_.kernel.tile.rows;
    const bool weights_are_far = packed_floats() * 4 > 16 * hardware.cpu.l2_bytes;
    squares_ = Tiling(dims, weights_are_far ? kManySquares : kFewSquares);
    nc_panels_ = std::min(panels_, std::max<int64_t>(kRoundChannels / width_, 1));

    // Threads that split the panels each transform all the source.
    const int64_t boxes = squares_.count() * problem_.groups;
    if (workers == 1 || boxes >= 8 * workers) return;
    if (weights_are_far || pixel_count(dims) < 2 * rows * workers) {
        panel_blocks_ = std::min(panels_, balanced_parts(1, boxes, workers));
    }
    squares_.balance(workers, problem_.groups * panel_blocks_);
}

Requirements WinogradConv::requirements() const {
    const Tensor& result = problem_.result();
    const Tile tile = config_.kernel.tile;
    const Coord& box = squares_.largest();
    const Axis& depth = problem_.axes[0];
    const double boxes = real(squares_.count());
    const double squares =
        real(result.dims[kN] * result.dims[kD]) *
        real(ceil_div(result.dims[kH], side()) * ceil_div(result.dims[kW], side()));
    const double passes = boxes * real(std::min(box[kD], depth.kernel));
    const double tiles = passes * std::ceil(squares / passes / tile.rows);
    const double chains = squares / tiles * tile.vectors;
    const double taps =
        real(depth.kernel) * share_off_padding(depth) * real(depth.out) / real(result.dims[kD]);
    const double step = tile_cycles(chains, squares / tiles + tile.vectors, chains);
    const double products = real(problem_.groups * panels_ * points());
    const double multiplying =
        products * tiles * (taps * real(geometry_.source_per_group) * step + 2 * chains + 20);
    const double fetching =
        boxes * real(packed_floats()) * 4 / weight_bytes_per_cycle(packed_floats() * 4);

    const double source_share =
        real(geometry_.axes[0].source_bound(box[kD]) * panel_blocks_) / real(box[kD]);
    const double transformed =
        real(geometry_.source.channels()) * source_share + real(result.channels());
    double cycles = std::max(multiplying, fetching) + 0.3 * std::min(multiplying, fetching) +
                    squares * real(points()) * transformed * 0.5;
    if (!direct_source_) {
        cycles += real(geometry_.source.size()) * source_share *
                  staging_cycles(isa(), geometry_.source, kC);
    }
    if (!direct_result_) cycles += real(result.size()) * staging_cycles(isa(), result, kC);
    if (packs_on_each_run_) cycles += real(packed_floats()) * 0.8;
    // Each instruction set rounds the transformed weights in its own way.
    const std::string family = std::string("winograd.") + isa().name;
    return {.seconds = seconds_for(cycles, scheduler_),
            .workspace_bytes = scheduler_.workspace_bytes(),
            .packed_bytes = packed_floats() * size_of(DType::kF32),
            .packed_format = packed_format_id(problem_, family, {width_, points(), side()}),
            .accuracy = {.error_factor = side() == 2 ? 32.0 : 64.0, .direct = false}};
}

}  // namespace convops::cpu
