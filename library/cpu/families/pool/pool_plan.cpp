// Which pooling problems the kernels take, how they are cut up, and what that is expected to cost.
#include <limits>

#include "core/base/compensated_sum.hpp"
#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/pool/pool.hpp"

namespace convops::cpu {
namespace {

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

Pool::Pool(const Request& request, const Config& config)
    : problem_(request.problem),
      config_(config),
      op_(op_of(problem_)),
      axes_{PoolAxis(problem_, 0), PoolAxis(problem_, 1), PoolAxis(problem_, 2)},
      // Indices are laid out as the values beside them, so those are staged too.
      direct_source_(is_direct(problem_.source(), lane_dim()) && op_ != PoolOp::kMaxGradient),
      direct_result_(OutputStage::takes_sums(problem_, lane_dim()) && op_ != PoolOp::kMaxWithIndex),
      channel_unit_(config.planar ? config.kernel.tile.rows : isa().lanes) {
    const double cycles = problem_.work() / real(isa().lanes) + streaming_cycles(problem_.x);
    const int64_t workers = workers_for(cycles, request.options);
    choose_tiling(request.hardware, workers);

    const Coord& box = tiling_.largest();
    const int64_t channels = std::min(box[kC] * channel_unit_, problem_.x.channels());
    int64_t source_floats = box[kN] * channels;
    for (int a = 0; a < 3; ++a) source_floats *= axes_[a].source_bound(box[kD + a]);
    const int64_t result_floats = pixel_count(box) * channels;

    Scratch scratch;
    if (!direct_source_) staged_ = scratch.reserve<float>(source_floats);
    if (!direct_result_) results_ = scratch.reserve<float>(result_floats);
    if (problem_.indices.present()) {
        indices_ = scratch.reserve<float>(problem_.writes_x() ? source_floats : result_floats);
    }
    rows_ = scratch.reserve<PoolTap>(axes_[0].max_taps() * axes_[1].max_taps());
    if (config.planar) {
        const int64_t vectors = ceil_div(box[kW], pixels_per_vector());
        vectors_ = scratch.reserve<PoolVector>(vectors);
        lane_taps_ = scratch.reserve<LaneTaps>(vectors * axes_[2].max_taps());
    } else {
        columns_ = scratch.reserve<PoolColumn>(box[kW]);
        column_taps_ = scratch.reserve<PoolTap>(box[kW] * axes_[2].max_taps());
    }
    scheduler_ = TaskScheduler(workers, tiling_.count(), scratch);
}

// As many as keep their taps within two vectors of the source.
int64_t Pool::pixels_per_vector() const {
    return std::min(isa().lanes, (2 * isa().lanes - 1) / axes_[2].advance() + 1);
}

void Pool::choose_tiling(const Hardware& hardware, int64_t workers) {
    const Tensor& result = problem_.result();
    const int64_t floats = hardware.cpu.l2_bytes / 32;
    const int64_t spread = problem_.source().plane_size() / result.plane_size() + 2;
    Coord dims = result.dims;
    dims[kC] = ceil_div(dims[kC], channel_unit_);

    // A box takes as much as it can of what is contiguous in the source: channels, or planes.
    int64_t units = 1;
    if (problem_.source().strides[kC] == 1) {
        units = std::clamp<int64_t>(floats / (spread * channel_unit_ * 16), 1, dims[kC]);
        if (direct_source_) units = dims[kC];
    } else {
        units = std::clamp<int64_t>(floats / (spread * channel_unit_ * result.plane_size()), 1,
                                    dims[kC]);
    }
    tiling_ = Tiling(dims, std::max<int64_t>(floats / (spread * channel_unit_ * units), 1));
    tiling_.split(kC, ceil_div(dims[kC], units));
    if (problem_.source().strides[kC] == 1) tiling_.balance(workers);
    const int64_t others = tiling_.count() / tiling_.parts(kC);
    if (tiling_.count() < 4 * workers && tiling_.count() % workers != 0) {
        tiling_.split(kC, balanced_parts(tiling_.parts(kC), others, workers));
    }
    tiling_.balance(workers);
}

Requirements Pool::requirements() const {
    const Tensor& result = problem_.result();
    const Tile tile = config_.kernel.tile;
    const int64_t width = result.dims[kW];
    const int64_t channels = result.channels();
    const double rows = real(pixel_count(result.dims)) / real(width);
    double taps =
        std::max(real(problem_.taps()) * real(problem_.y.size()) / real(result.size()), 1.0);
    double vectors = rows * real(width * ceil_div(channels, isa().lanes));
    double per_tap =
        1 + 2.0 / real(std::min<int64_t>(tile.vectors, ceil_div(channels, isa().lanes)));
    if (config_.planar) {
        vectors = rows * real(channels * ceil_div(width, pixels_per_vector()));
        per_tap =
            (axes_[2].advance() > 1 ? 3 : 2) + 6.0 / real(std::min<int64_t>(tile.rows, channels));
    }
    double cycles = vectors * (taps * per_tap + 2) + streaming_cycles(problem_.x) / 2;
    if (!direct_source_) {
        cycles +=
            real(problem_.source().size()) * staging_cycles(isa(), problem_.source(), lane_dim());
    }
    if (!direct_result_) cycles += real(result.size()) * staging_cycles(isa(), result, lane_dim());
    return {.seconds = seconds_for(cycles, scheduler_),
            .workspace_bytes = scheduler_.workspace_bytes()};
}

}  // namespace convops::cpu
