#include "cpu/families/pool/pool_passes.hpp"

#include <utility>

#include "core/base/compensated_sum.hpp"

namespace convops::cpu {
namespace {

constexpr int64_t kPassTaps = 3;  // what one more pass over the results costs

int64_t most_taps(const AxisRuns& axis) {
    return std::ranges::max(axis.runs, {}, &TapRun::taps).taps;
}

double mean_taps(const AxisRuns& axis) {
    double taps = 0;
    for (const TapRun& run : axis.runs) taps += real(run.count) * real(run.taps);
    return taps / real(axis.size);
}

// One pass that does the work of two. The later axis is the inner one.
PoolPass join(PoolPass earlier, const AxisRuns& later) {
    earlier.joined.push_back(std::exchange<AxisRuns>(earlier, later));
    return earlier;
}

// Windows that hardly overlap take fewer steps whole: 2x2 takes 4 taps, against 2 for each of two
// rows and 2 more. The later axis has `shrinkage` positions of its source for each result.
bool is_worth_joining(const PoolPass& earlier, const AxisRuns& later, double shrinkage,
                      int64_t most_window_taps) {
    constexpr double kMoreCallsTaps = 1.5;  // what it costs that the runs of the axes multiply
    const PoolPass both = join(earlier, later);
    double lines = 1;
    for (const AxisRuns& axis : both.joined) lines *= real(most_taps(axis));
    if (lines > kMostJoinedTaps || lines * real(most_taps(both)) > real(most_window_taps) ||
        most_taps(both) > kMostTapStreams) {
        return false;
    }
    const double earlier_taps = mean_taps(earlier) * earlier.mean_lines();
    return earlier_taps * mean_taps(later) <
           shrinkage * (earlier_taps + kPassTaps) + mean_taps(later) - kMoreCallsTaps;
}

}  // namespace

bool PoolPass::pools(Dim wanted) const {
    return dim == wanted || std::ranges::find(joined, wanted, &AxisRuns::dim) != joined.end();
}

double PoolPass::mean_lines() const {
    double lines = 1;
    for (const AxisRuns& axis : joined) lines *= mean_taps(axis);
    return lines;
}

// Long windows that overlap are made of blocks of about their square root, so 160 taps take 12 for
// a block, then 13 blocks and 4 taps.
int64_t PoolPass::block_taps(const TapRun& run) const {
    if (run.taps < 4 * kPassTaps || run.advance <= 0 || has_indices || !joined.empty()) {
        return run.taps;
    }
    const auto block = static_cast<int64_t>(std::sqrt(real(run.taps)));
    const int64_t blocks = run.count * run.advance + (run.taps - block) * tap_step;
    const int64_t terms = run.taps / block + run.taps % block + kPassTaps;
    const double blocked = real(blocks) * real(block + kPassTaps) + real(run.count) * real(terms);
    return blocked < real(run.count) * real(run.taps) ? block : run.taps;
}

bool PoolPass::writes_results_once() const {
    return std::ranges::all_of(runs, [&](const TapRun& run) {
        return run.taps <= kMostTapStreams && block_taps(run) == run.taps;
    });
}

// The pass on the most data should have the longest rows in its lanes, so the width comes last
// forward, and first backward. It comes first with indices too, where the earlier row wins a tie.
// A gradient's axes are not joined, since each phase would go over all the results again.
std::vector<PoolPass> list_pool_passes(const Problem& problem, Dim lanes, int64_t vector_lanes,
                                       int64_t tile_elements) {
    const bool has_indices = problem.indices.present();
    const bool from_width = problem.writes_x() || has_indices;
    // Only a pass along the width may have less than a vector in its lanes, so such a pass is
    // alone.
    const bool width_stays_alone = lanes == kW || problem.x.channels() < vector_lanes;
    const int64_t most_window_taps =
        lanes == kW || problem.x.channels() > tile_elements ? kMostTapStreams : kMostPlainTerms;
    std::vector<PoolPass> passes;
    for (const int a : from_width ? std::array{2, 1, 0} : std::array{0, 1, 2}) {
        const PoolAxis axis(problem, a);
        // An axis of single taps still has its share of an index, or the fixed divisor.
        const int64_t size = problem.axes[a].in;
        const bool copies = problem.axes[a] == Axis{.in = size, .out = size} &&
                            axis.divisor(0) == 1 && (size == 1 || !has_indices);
        if (copies) continue;
        if (problem.writes_x() && !axis.has_one_divisor()) {
            passes.push_back({axis.division_runs(), true});
        }
        AxisRuns runs = axis.runs();
        const bool may_join =
            !passes.empty() && !from_width && !(width_stays_alone && runs.dim == kW);
        const double shrinkage = real(axis.source_size()) / real(axis.result_size());
        if (may_join && is_worth_joining(passes.back(), runs, shrinkage, most_window_taps)) {
            passes.back() = join(std::move(passes.back()), runs);
        } else {
            passes.push_back({std::move(runs), false, has_indices});
        }
    }
    if (passes.empty()) passes.push_back({PoolAxis(problem, 2).runs(), false, has_indices});
    return passes;
}

}  // namespace convops::cpu
