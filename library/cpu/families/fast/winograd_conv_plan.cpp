// Which problems Winograd takes, how they are cut up, and what that is expected to cost.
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
    return check_fills_tile(problem.result().channels() / problem.groups, config.kernel);
}

WinogradConv::WinogradConv(const Request& request, const Config& config)
    : problem_(request.problem),
      config_(config),
      cpu_(request.hardware.cpu),
      geometry_(problem_),
      packs_on_each_run_(!request.options.packed_weights),
      nr_(config.kernel.shape.nr),
      panels_(ceil_div(geometry_.result_per_group, nr_)),
      nc_panels_(std::clamp<int64_t>(kLeastNc / nr_, 1, panels_)),
      input_(isa(), geometry_.source, {}),
      output_(isa(), problem_, kC, Visits::kPlain),
      partition_(work(), request) {
    Coord box = partition_.largest();
    const int64_t squares = pixel_count(box);
    const int64_t source_squares = squares / box[kD] * geometry_.axes[0].source_bound(box[kD]);
    source_pitch_ = friendly_pitch(round_up(geometry_.source_per_group, kMaxLanes));
    source_point_step_ = spread_step(source_squares * source_pitch_);
    sum_point_step_ = spread_step(squares * nc_panels_ * nr_);
    box[kC] = nc_panels_ * nr_;
    box[kH] *= side();
    box[kW] *= side();

    Scratch scratch;
    input_.reserve(scratch, geometry_.source_bound(box, geometry_.source_per_group));
    output_.reserve(scratch, box);
    source_points_ = scratch.reserve<float>(points() * source_point_step_);
    sum_points_ = scratch.reserve<float>(points() * sum_point_step_);
    source_offsets_ = scratch.reserve<int64_t>(squares);
    sum_offsets_ = scratch.reserve<int64_t>(squares);
    segments_ = scratch.reserve<Segment>(problem_.axes[0].kernel);
    scheduler_ = TaskScheduler(partition_, scratch);
}

// All the weights pass over each box. The more they are, the further off they come from, and the
// more squares it takes to pay for that. Each extra part of the panels transforms the source again.
Work WinogradConv::work() const {
    constexpr int64_t kFewSquares = 42;
    constexpr int64_t kManySquares = 72;
    Coord dims = problem_.result().dims;
    dims[kH] = ceil_div(dims[kH], side());
    dims[kW] = ceil_div(dims[kW], side());
    const double squares = real(pixel_count(dims));
    const double weight_bytes = real(packed_floats() * size_of(DType::kF32));
    const bool weights_are_far = weight_bytes > real(16 * cpu_.l2_bytes);
    const double point_bytes =
        squares * real(points() * geometry_.source.channels() * size_of(DType::kF32));
    return {.pixels = {.dims = dims,
                       .most = weights_are_far ? kManySquares : kFewSquares,
                       .least = config_.kernel.shape.mr,
                       .reread_bytes = weight_bytes},
            .channels = {.extent = panels_, .reread_bytes = 2 * point_bytes},
            .copies = problem_.groups,
            .cycles = squares * real(packed_floats()) / (cpu_.fmas_per_cycle * real(isa().lanes))};
}

Requirements WinogradConv::requirements() const {
    constexpr double kTileStartCycles = 20;
    constexpr double kTransformPointCycles = 0.5;  // for each channel
    const Tensor& result = problem_.result();
    const Kernel<IgemmArgs>& kernel = config_.kernel;
    const Coord box = partition_.largest();
    const Axis& depth = problem_.axes[0];
    const double boxes = real(partition_.boxes());
    const double squares =
        real(result.dims[kN] * result.dims[kD]) *
        real(ceil_div(result.dims[kH], side()) * ceil_div(result.dims[kW], side()));
    const double passes = boxes * real(std::min(box[kD], depth.kernel));
    const double tiles = passes * std::ceil(squares / passes / real(kernel.shape.mr));
    const double rows = squares / tiles;
    const double taps =
        real(depth.kernel) * share_off_padding(depth) * real(depth.out) / real(result.dims[kD]);
    const double products = real(problem_.groups * panels_ * points());
    const double source_share = real(geometry_.axes[0].source_bound(box[kD])) / real(box[kD]);
    const double transformed =
        real(geometry_.source.channels()) * source_share + real(result.channels());
    const int64_t packed_bytes = packed_floats() * size_of(DType::kF32);
    Cycles cycles{
        .arithmetic = products * tiles * taps * real(geometry_.source_per_group) *
                      gemm_step_cycles(kernel, rows, cpu_),
        .setup = products * tiles * (2 * rows * real(kernel.vectors()) + kTileStartCycles),
        .staging = squares * real(points()) * transformed * kTransformPointCycles +
                   input_.cycles(real(geometry_.source.size()) * source_share) + output_.cycles(),
        .packing = packs_on_each_run_ ? packing_cycles() : 0,
        .memory = streaming_cycles(bytes_of(geometry_.source) + bytes_of(result), cpu_)};
    cycles.memory += weight_wait_cycles(real(packed_bytes), boxes, cycles.arithmetic, cpu_);

    Requirements requirements = partition_.estimate(cycles, rows / real(kernel.shape.mr));
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    requirements.packed_bytes = packed_bytes;
    // Each instruction set rounds the transformed weights in its own way.
    requirements.packed_format =
        packed_format_id(problem_, std::string("winograd.") + isa().name, {nr_, points(), side()});
    requirements.accuracy = {.error_factor = side() == 2 ? 32.0 : 64.0, .direct = false};
    return requirements;
}

double WinogradConv::packing_cycles() const {
    constexpr double kTransformWeightCycles = 0.8;
    return real(packed_floats()) * kTransformWeightCycles;
}

}  // namespace convops::cpu
