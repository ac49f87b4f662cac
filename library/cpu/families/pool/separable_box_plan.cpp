// The scratch memory of a separable pooling's passes, and what they are expected to cost.
#include "cpu/families/checks.hpp"
#include "cpu/families/pool/separable_box.hpp"

namespace convops::cpu {

Verdict SeparableBox::check(const Problem& problem) {
    constexpr int64_t kMostListingSteps = 1 << 18;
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

SeparableBox::SeparableBox(const Problem& problem, const Config& config)
    : problem_(problem),
      config_(config),
      passes_(list_pool_passes(problem, config.lanes, isa().lanes, config.kernel.shape.nr)) {}

void SeparableBox::reserve(Scratch& scratch, const Coord& largest) {
    Coord sizes = pooled_bound(problem_, largest);
    const auto reals = [&] { return layout().bytes(sizes) / isa().real_bytes(); };
    int64_t block_reals = 0;
    int64_t pass_reals = 0;
    for (const PoolPass& pass : passes_) {
        const auto has_blocks = [&](const TapRun& run) { return pass.block_taps(run) < run.taps; };
        if (std::ranges::any_of(pass.runs, has_blocks)) {
            block_reals = std::max(block_reals, reals());
        }
        sizes = pass.results_of(sizes, largest);
        if (&pass != &passes_.back() || problem_.indices.present()) {
            pass_reals = std::max(pass_reals, reals());
        }
    }
    blocks_ = scratch.reserve_reals(isa(), block_reals);
    for (size_t i = 0; i < std::min<size_t>(passes_.size(), 2); ++i) {
        if (i + 1 < passes_.size()) values_[i] = scratch.reserve_reals(isa(), pass_reals);
        if (problem_.indices.present()) indices_[i] = scratch.reserve_reals(isa(), pass_reals);
    }
}

// For one line along the whole axis, whose every position has `inner` adjacent elements.
double SeparableBox::line_cycles(const PoolPass& pass, int64_t inner) const {
    constexpr double kAxisTileCycles = 4;
    constexpr double kTileTapCycles = 0.5;
    constexpr double kWideningCycles = 0.7;  // for a vector of 16-bit taps
    const bool has_indices = problem_.indices.present();
    const Tensor& source = problem_.source();
    const bool widens = &pass == &passes_.front() && config_.lanes == kC &&
                        size_of(LocalLayout::as_stored(source, isa()).dtype) < isa().real_bytes();
    const double tap_cycles = (has_indices              ? 2.5
                               : problem_.is_max_pool() ? 0.8
                                                        : 0.6) +
                              (widens ? kWideningCycles : 0);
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

Cycles SeparableBox::cycles(const Coord& largest, double boxes) const {
    Coord sizes = pooled_bound(problem_, largest);
    Cycles cycles;
    for (const PoolPass& pass : passes_) {
        sizes = pass.results_of(sizes, largest);
        int64_t inner = config_.lanes == kC ? sizes[kC] : 1;
        for (int dim = kW; dim > pass.dim; --dim) inner *= sizes[dim];
        const double lines =
            boxes * real(pixel_count(sizes) * sizes[kC]) / real(inner) / real(pass.size);
        const auto calls = [&](const AxisRuns& axis) {
            return std::max(real(std::ssize(axis.runs) * sizes[axis.dim]) / real(axis.size),
                            real(axis.spacing));
        };
        double pass_calls = calls(pass);
        for (const AxisRuns& axis : pass.joined) pass_calls *= calls(axis);
        cycles.arithmetic += lines * line_cycles(pass, inner);
        cycles.setup += boxes * pass_calls * kPassSetupCycles;
    }
    return cycles;
}

}  // namespace convops::cpu
