// Which pooling problems the kernels take, how they are cut up, and what that is expected to cost.
#include <limits>

#include "core/base/compensated_sum.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/pool/pool.hpp"

namespace convops::cpu {
namespace {

constexpr double kTapAddressCycles = 2;  // these two are shared by a tile's vectors
constexpr double kTapLanesCycles = 6;

PoolOp op_of(const Problem& problem) {
    if (problem.kind == Kind::kMaxPoolFwd) {
        return problem.indices.present() ? PoolOp::kMaxWithIndex : PoolOp::kMax;
    }
    if (problem.kind == Kind::kMaxPoolBwd) return PoolOp::kMaxGradient;
    double taps = 1;
    for (int a = 0; a < 3; ++a) taps *= real(PoolAxis(problem, a).max_taps());
    if (taps > kMostPlainTerms) return PoolOp::kLongAverage;
    return problem.kind == Kind::kAvgPoolFwd ? PoolOp::kAverage : PoolOp::kAverageGradient;
}

}  // namespace

Verdict Pool::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    if (problem.x.plane_size() > std::numeric_limits<int32_t>::max()) {
        return refuse("needs planes of fewer than 2^31 elements");
    }
    if (config.planar && problem.axes[2].dilation != 1) {
        return refuse("needs adjacent taps in a row");
    }
    return check_tileable(problem);
}

TimeBound Pool::time_bound(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    if (!check(request, config)) return {.may_be_chosen = false};
    if (problem.writes_x() || config.planar) return {};
    const double per_tap = 1 + kTapAddressCycles / real(config.kernel.vectors());
    const Cycles cycles{.arithmetic = problem.work() / real(config.kernel.isa->lanes) * per_tap,
                        .memory = streaming_cycles(bytes_of(problem.x), request.hardware.cpu)};
    return {least_seconds(cycles, request)};
}

Pool::Pool(const Request& request, const Config& config)
    : problem_(request.problem),
      config_(config),
      cpu_(request.hardware.cpu),
      op_(op_of(problem_)),
      axes_{PoolAxis(problem_, 0), PoolAxis(problem_, 1), PoolAxis(problem_, 2)},
      // Indices are laid out as the values beside them, so those are staged too.
      input_(isa(), problem_.source(),
             !config.planar && reads_any_float(op_) ? LocalLayout::as_stored(problem_.x, isa())
                                                    : LocalLayout{.lanes = lane_dim()},
             op_ != PoolOp::kMaxGradient),
      output_(isa(), problem_, lane_dim(), config.planar ? Visits::kPlain : Visits::kRounded,
              !config.planar || op_ != PoolOp::kMaxWithIndex),
      partition_(work(), request) {
    const Coord box = partition_.largest();
    Coord source_box = box;
    for (int a = 0; a < 3; ++a) source_box[kD + a] = axes_[a].source_bound(box[kD + a]);

    Scratch scratch;
    input_.reserve(scratch, source_box);
    output_.reserve(scratch, box);
    if (problem_.indices.present() && !writes_indices_in_place()) {
        const LocalLayout layout{.lanes = lane_dim()};
        indices_ = scratch.reserve<std::byte>(layout.bytes(problem_.writes_x() ? source_box : box));
    }
    rows_ = scratch.reserve<PoolTap>(axes_[0].max_taps() * axes_[1].max_taps());
    plane_rows_ = scratch.reserve<PoolTap>(axes_[1].max_taps());
    if (config.planar) {
        const int64_t vectors = ceil_div(box[kW], pixels_per_vector());
        vectors_ = scratch.reserve<PoolVector>(vectors);
        lane_taps_ = scratch.reserve<LaneTaps>(vectors * axes_[2].max_taps());
    } else {
        runs_ = scratch.reserve<PoolRun>(box[kW]);
        column_taps_ = scratch.reserve<PoolTap>(box[kW] * axes_[2].max_taps());
    }
    scheduler_ = TaskScheduler(partition_, scratch);
}

bool Pool::writes_indices_in_place() const {
    return op_ == PoolOp::kMaxWithIndex && !config_.planar && is_contiguous(problem_.indices, kC);
}

// As many as keep their taps within two vectors of the source.
int64_t Pool::pixels_per_vector() const {
    return std::min(isa().lanes, (2 * isa().lanes - 1) / axes_[2].advance() + 1);
}

// A box of this many results stages little that the next one stages again.
int64_t Pool::halo_pixels() const {
    constexpr int64_t kOwnForEachShared = 3;
    const Coord& dims = problem_.result().dims;
    const auto halo = [&](int a) {
        const Axis& axis = problem_.axes[a];
        const int64_t shared = (axis.most_readers() - 1) * axes_[a].period();
        return axis.adaptive ? 0 : std::min(kOwnForEachShared * shared, dims[kD + a]);
    };
    return std::max({halo(0) * dims[kH] * dims[kW], halo(1) * dims[kW], halo(2)});
}

// A box takes as much as it can of what is contiguous in the source: channels, or planes.
Work Pool::work() const {
    constexpr int64_t kLeastBoxPixels = 16;
    const Tensor& source = problem_.source();
    const Tensor& result = problem_.result();
    const int64_t grain = config_.planar ? config_.kernel.shape.mr : isa().lanes;
    const int64_t spread = source.plane_size() / result.plane_size() + 2;
    const int64_t results = cpu_.l2_bytes / 8 / (spread * size_of(DType::kF32));  // of one box
    const bool is_interleaved = source.strides[kC] == 1;
    int64_t channels = results / (is_interleaved ? kLeastBoxPixels : result.plane_size());
    if (is_interleaved && input_.in_place()) channels = result.channels();
    // The taps that neighbouring results share, and their indices, stay in L1.
    if (op_ == PoolOp::kMaxGradient) {
        const int64_t taps = axes_[0].max_taps() * axes_[1].max_taps() * axes_[2].max_taps();
        const int64_t fitting = cpu_.l1_bytes / 2 / (2 * taps * size_of(DType::kF32));
        channels = std::min<int64_t>(channels, std::bit_floor(static_cast<uint64_t>(fitting)));
    }
    channels = round_up(std::clamp<int64_t>(channels, 1, result.channels()), grain);
    // Of planes, whole ones are better shared out than parts of all.
    const double cut_planes_bytes = is_interleaved ? 0 : bytes_of(source) / real(result.channels());
    const int64_t least = input_.in_place() ? 0 : halo_pixels();
    return {.pixels = {.dims = result.dims,
                       .most = std::max(results / channels, least),
                       .row_grain = config_.planar ? isa().lanes : 1,
                       .reread_bytes = cut_planes_bytes},
            .channels = {.extent = result.channels(),
                         .grain = grain,
                         .most = channels,
                         .reread_bytes = scatter_bytes(problem_)},
            .cycles = cycles().total()};
}

Cycles Pool::cycles() const {
    constexpr double kStoreCycles = 3;
    constexpr double kCompensationCycles = 3;
    constexpr int64_t kLeastTileVectors = 2;
    const Tensor& result = problem_.result();
    const int64_t width = result.dims[kW];
    const int64_t channels = result.channels();
    const double rows = real(pixel_count(result.dims)) / real(width);
    double taps =
        std::max(real(problem_.taps()) * real(problem_.y.size()) / real(result.size()), 1.0);
    double vectors = rows * real(width * ceil_div(channels, isa().lanes));
    double per_tap =
        1 + kTapAddressCycles /
                real(std::min(std::max(ceil_div(channels, isa().lanes), kLeastTileVectors),
                              config_.kernel.vectors()));
    if (config_.planar) {
        const double shuffles = axes_[2].advance() > 1 ? 4 : 2;
        // Every lane takes as many taps as any has.
        if (problem_.writes_x()) {
            taps *= real(axes_[2].max_taps() * width) /
                    real(std::min(problem_.axes[2].kernel, width) * problem_.y.dims[kW]);
        }
        vectors = rows * real(channels * ceil_div(width, pixels_per_vector()));
        per_tap =
            1 + shuffles + kTapLanesCycles / real(std::min(config_.kernel.shape.mr, channels));
    }
    if (op_ == PoolOp::kLongAverage) per_tap += kCompensationCycles;
    double index_cycles = 0;
    if (problem_.indices.present()) {
        per_tap += op_ == PoolOp::kMaxGradient ? 1 : 2;
        index_cycles =
            2 * real(problem_.indices.size()) * staging_cycles(isa(), problem_.indices, lane_dim());
    }
    const bool is_ragged =
        !isa().masks_tails && (config_.planar ? width % isa().lanes != 0 : channels < isa().lanes);
    const double runs = real(result.size()) / real(result.dims[lane_dim()]);
    return {
        .arithmetic = vectors * taps * per_tap,
        .setup = vectors * kStoreCycles + runs * (is_ragged ? 2 : 1) * kPartialVectorCycles,
        .staging = input_.cycles(real(problem_.source().size())) + output_.cycles() + index_cycles,
        .memory = streaming_cycles(bytes_of(problem_.x), cpu_)};
}

Requirements Pool::requirements() const {
    Requirements requirements = partition_.estimate(cycles());
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    return requirements;
}

}  // namespace convops::cpu
