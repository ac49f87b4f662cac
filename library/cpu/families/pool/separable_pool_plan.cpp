// How a separable pooling is cut up, and what that is expected to cost.
#include "cpu/families/checks.hpp"
#include "cpu/families/pool/separable_pool.hpp"

namespace convops::cpu {
namespace {

// A gradient spreads a value over a whole plane faster than over each of its rows.
Problem with_whole_planes_as_rows(Problem problem) {
    const auto is_whole = [](const Axis& axis) {
        return axis == Axis{.in = axis.in, .kernel = axis.in};
    };
    if (!problem.writes_x() || !std::ranges::all_of(problem.axes, is_whole) ||
        pixel_stride(problem.x) != 1 || problem.addend.present()) {
        return problem;
    }
    const int64_t size = problem.x.plane_size();
    problem.axes = {Axis{}, Axis{}, Axis{.in = size, .kernel = size}};
    problem.x.dims = {problem.batch(), problem.x.channels(), 1, 1, size};
    problem.x.strides[kW] = 1;
    return problem;
}

}  // namespace

Verdict SeparablePool::check(const Request& request, const Config&) {
    constexpr int64_t kMostListingSteps = 1 << 18;
    const Problem& problem = request.problem;
    if (problem.indices.present() && problem.x.plane_size() > INT32_MAX) {
        return refuse("needs planes of fewer than 2^31 elements");
    }
    if (const Verdict verdict = check_tileable(problem); !verdict) return verdict;
    for (int a = 0; a < 3; ++a) {
        if (PoolAxis(problem, a).listing_steps() > kMostListingSteps) {
            return refuse("needs at most 2^18 irregular windows along an axis");
        }
    }
    return accept();
}

// The kernel rounds whole vectors of channels as it writes them. A maximum of no taps is filled in
// as f32.
Visits SeparablePool::visits() const {
    const auto has_taps = [](const Axis& axis) {
        return axis.window(0).count > 0 && axis.window(axis.out - 1).count > 0 &&
               axis.dilation == 1;
    };
    const bool rounds = config_.lanes == kC && problem_.x.channels() >= isa().lanes &&
                        !problem_.indices.present() && passes_.back().writes_results_once() &&
                        (!problem_.is_max_pool() || std::ranges::all_of(problem_.axes, has_taps));
    return rounds ? Visits::kRounded : Visits::kPlain;
}

// Indices are laid out as the values beside them, so both are staged or neither is.
SeparablePool::SeparablePool(const Request& request, const Config& config)
    : problem_(with_whole_planes_as_rows(request.problem)),
      config_(config),
      cpu_(request.hardware.cpu),
      passes_(list_pool_passes(problem_, config.lanes, isa().lanes, config.kernel.shape.nr)),
      input_(isa(), problem_.source(),
             config.lanes == kC ? LocalLayout::as_stored(problem_.source(), isa()) : layout()),
      output_(isa(), problem_, config.lanes, visits(),
              !problem_.indices.present() || problem_.indices.strides == problem_.y.strides),
      partition_(work(), request) {
    const Coord box = partition_.largest();
    Coord sizes = pooled_bound(problem_, box);
    Scratch scratch;
    input_.reserve(scratch, sizes);
    output_.reserve(scratch, box);
    const auto reals = [&] { return layout().bytes(sizes) / isa().real_bytes(); };
    int64_t block_reals = 0;
    int64_t pass_reals = 0;
    for (const PoolPass& pass : passes_) {
        const auto has_blocks = [&](const TapRun& run) { return pass.block_taps(run) < run.taps; };
        if (std::ranges::any_of(pass.runs, has_blocks)) {
            block_reals = std::max(block_reals, reals());
        }
        sizes = pass.results_of(sizes, box);
        if (&pass != &passes_.back() || problem_.indices.present()) {
            pass_reals = std::max(pass_reals, reals());
        }
    }
    blocks_ = scratch.reserve_reals(isa(), block_reals);
    for (size_t i = 0; i < std::min<size_t>(passes_.size(), 2); ++i) {
        if (i + 1 < passes_.size()) values_[i] = scratch.reserve_reals(isa(), pass_reals);
        if (problem_.indices.present()) indices_[i] = scratch.reserve_reals(isa(), pass_reals);
    }
    scheduler_ = TaskScheduler(partition_, scratch);
}

// A box stays in L2, unless its halo would then be much of it. A first pass that reads in place
// needs neither room nor a halo along its axis.
Work SeparablePool::work() const {
    constexpr int64_t kOwnForEachShared = 2;
    const Tensor& source = problem_.source();
    const Tensor& result = problem_.result();
    int64_t spread = 1;  // the scratch memory for each result
    int64_t least = 1;
    double taps = 0;
    for (int64_t dim = kW, inner = 1; dim >= kD; inner *= result.dims[dim], --dim) {
        const PoolAxis axis(problem_, static_cast<int>(dim - kD));
        taps += real(problem_.axes[dim - kD].most_readers());
        if (input_.in_place() && passes_.front().pools(static_cast<Dim>(dim))) continue;
        spread *= ceil_div(axis.source_size(), axis.result_size());
        least =
            std::max(least, inner * std::min(kOwnForEachShared * axis.halo(), axis.result_size()));
    }
    return pooling_work(problem_, config_.lanes, cpu_.l2_bytes / 2 / isa().real_bytes() / spread,
                        least,
                        real(source.size() + result.size()) / real(isa().lanes) * taps +
                            streaming_cycles(bytes_of(source) + bytes_of(result), cpu_));
}

// For one line along the whole axis, whose every position has `inner` adjacent elements.
double SeparablePool::line_cycles(const PoolPass& pass, int64_t inner) const {
    constexpr double kAxisTileCycles = 4;
    constexpr double kTileTapCycles = 0.5;
    const bool has_indices = problem_.indices.present();
    const double tap_cycles = has_indices ? 2.5 : problem_.is_max_pool() ? 0.8 : 0.6;
    const int64_t tile_reals = config_.kernel.shape.nr / (has_indices ? 2 : 1);
    const double lines = pass.mean_lines();
    double cycles = 0;
    for (const TapRun& run : pass.runs) {
        const bool spreads = inner == 1 && run.advance == 0;
        const bool is_flat = pass.spacing == 1 && !has_indices && (run.advance == 1 || spreads);
        const int64_t reals = is_flat ? run.count * inner : inner;
        const int64_t block = pass.block_taps(run);
        const double taps =
            lines * real(block < run.taps ? block * run.advance + 2 * run.taps / block : run.taps);
        const double partial =
            isa().masks_tails ? 0 : kPartialVectorCycles * ((reals < isa().lanes) + 2 * spreads);
        cycles += real(is_flat ? 1 : run.count) *
                  (real(ceil_div(reals, isa().lanes)) * (taps * tap_cycles + 1) + partial +
                   real(ceil_div(reals, tile_reals)) * (kAxisTileCycles + taps * kTileTapCycles));
    }
    return cycles;
}

Requirements SeparablePool::requirements() const {
    const Tensor& result = problem_.result();
    const auto elements = [](const Coord& sizes) { return real(pixel_count(sizes) * sizes[kC]); };
    const Coord box = partition_.largest();
    const double boxes = real(result.size()) / elements(box);
    Coord sizes = pooled_bound(problem_, box);
    Cycles cycles{.staging = input_.cycles(boxes * elements(sizes)) + output_.cycles(),
                  .memory = streaming_cycles(bytes_of(problem_.source()) + bytes_of(result), cpu_)};
    for (const PoolPass& pass : passes_) {
        sizes = pass.results_of(sizes, box);
        int64_t inner = config_.lanes == kC ? sizes[kC] : 1;
        for (int dim = kW; dim > pass.dim; --dim) inner *= sizes[dim];
        const double lines = boxes * elements(sizes) / real(inner) / real(pass.size);
        const auto calls = [&](const AxisRuns& axis) {
            return std::max(real(std::ssize(axis.runs) * sizes[axis.dim]) / real(axis.size),
                            real(axis.spacing));
        };
        double pass_calls = calls(pass);
        for (const AxisRuns& axis : pass.joined) pass_calls *= calls(axis);
        cycles.arithmetic += lines * line_cycles(pass, inner);
        cycles.setup += boxes * pass_calls * kPassSetupCycles;
    }
    if (problem_.indices.present()) {
        cycles.staging +=
            2 * real(result.size()) * staging_cycles(isa(), problem_.indices, config_.lanes);
    }
    Requirements requirements = partition_.estimate(cycles);
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    return requirements;
}

}  // namespace convops::cpu
