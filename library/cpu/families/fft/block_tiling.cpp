#include "cpu/families/fft/block_tiling.hpp"

#include "cpu/families/checks.hpp"
#include "cpu/families/direct_products.hpp"

namespace convops::cpu {
namespace {

int64_t window_size(const Problem& problem) {
    return problem.axes[0].extent() * problem.axes[1].extent() * problem.axes[2].extent();
}

// 1,025 taps take the blocks of 1,024.
int64_t block_size(const Problem& problem, const FftConfig& config) {
    const auto least = static_cast<uint64_t>(config.block_scale * (window_size(problem) - 1));
    return std::max(static_cast<int64_t>(std::bit_ceil(least)), leaf_reals(config.isa->lanes));
}

}  // namespace

Verdict BlockTiling::check(const Request& request, const FftConfig& config) {
    constexpr int64_t kLeastTaps = 16;
    constexpr int64_t kMostBlockReals = 1 << 22;
    constexpr double kProductsPerReal = 2;  // of a block: four for each complex number
    const Problem& problem = request.problem;
    if (!request.options.allows_winograd()) return refuse("needs the Winograd permission");
    if (problem.taps() < kLeastTaps) {
        return refuse("needs at least {} taps, not {}", kLeastTaps, problem.taps());
    }
    if (const Verdict verdict = check_tileable(problem); !verdict) return verdict;
    const BlockTiling tiling(problem, config);
    if (tiling.size() > kMostBlockReals) {
        return refuse("needs blocks of at most {} elements, not {}", kMostBlockReals,
                      tiling.size());
    }
    // Blocks that are mostly wasted serve only weights that have been packed for another image.
    const double products = kProductsPerReal * real(tiling.size()) * real(tiling.block_count());
    if (request.options.packed_format == 0 && products > direct_products(problem)) {
        return refuse("needs blocks that take fewer multiplications than direct sums");
    }
    return accept();
}

BlockTiling::BlockTiling(const Problem& problem, const FftConfig& config)
    : problem_(problem), size_(block_size(problem, config)) {
    for (int a = 0; a < 3; ++a) {
        lines_[a] = line_of(problem.axes[a], problem.writes_x());
        if (lines_[a].extent > 1) row_dim_ = static_cast<Dim>(kD + a);
    }
    choose_sides();
    int64_t pitch = 1;
    for (int a = 2; a >= 0; --a) {
        lines_[a].pitch = pitch;
        lines_[a].results = lines_[a].most_results();
        pitch *= lines_[a].side;
    }
}

BlockTiling::Line BlockTiling::line_of(const Axis& axis, bool backward) {
    if (!backward) return {axis.extent(), axis.pad, axis.in, 1, axis.out, axis.stride};
    return {axis.extent(), axis.extent() - 1 - axis.pad, axis.out, axis.stride, axis.in, 1};
}

// In the window's proportions, which waste the least.
void BlockTiling::choose_sides() {
    constexpr double kRootMargin = 1 + 1e-9;  // keeps a whole number from being rounded down
    int64_t room = size_;
    int64_t window = window_size(problem_);
    auto axes = std::ranges::count_if(lines_, [](const Line& line) { return line.extent > 1; });
    for (Line& line : lines_) {
        if (line.extent == 1) continue;
        const double growth = std::pow(real(room) / real(window), 1 / real(axes--));
        line.side = static_cast<int64_t>(real(line.extent) * growth * kRootMargin);
        room /= line.side;
        window /= line.extent;
    }
}

// A block that holds all of the source begins with zeros, onto which windows may wrap round.
int64_t BlockTiling::Line::most_results() const {
    const bool holds_all = lead + (source_size - 1) * source_step < side &&
                           (result_size - 1) * result_step < side &&
                           reach(result_size) <= side + lead;
    return holds_all ? result_size : (side - extent) / result_step + 1;
}

Coord BlockTiling::blocks() const {
    Coord blocks{problem_.batch(), 1};
    for (int a = 0; a < 3; ++a) blocks[kD + a] = ceil_div(lines_[a].result_size, lines_[a].results);
    return blocks;
}

Placement BlockTiling::source(const Coord& block) const {
    Placement placement{.is_spread = lines_[row_dim_ - kD].source_step > 1};
    placement.box[kN] = {block[kN], block[kN] + 1};
    for (int a = 0; a < 3; ++a) {
        const Line& line = lines_[a];
        const Range results = line.results_of(block[kD + a]);
        const int64_t start = results.begin * line.result_step - line.lead;
        const Range read = landing_in({start, start + line.reach(results.size())}, 0,
                                      line.source_step, {0, line.source_size});
        placement.box[kD + a] = read;
        placement.strides[kD + a] = line.source_step * line.pitch;
        placement.first += (read.begin * line.source_step - start) * line.pitch;
    }
    return placement;
}

Placement BlockTiling::results(const Coord& block) const {
    Placement placement{.is_spread = lines_[row_dim_ - kD].result_step > 1};
    placement.box[kN] = {block[kN], block[kN] + 1};
    for (int a = 0; a < 3; ++a) {
        placement.box[kD + a] = lines_[a].results_of(block[kD + a]);
        placement.strides[kD + a] = lines_[a].result_step * lines_[a].pitch;
    }
    return placement;
}

// Backward, the taps are taken last first.
Placement BlockTiling::taps() const {
    Placement placement;
    for (int a = 0; a < 3; ++a) {
        const Axis& axis = problem_.axes[a];
        const int64_t step = axis.dilation * lines_[a].pitch;
        placement.box[kD + a] = {0, axis.kernel};
        placement.strides[kD + a] = problem_.writes_x() ? -step : step;
        if (problem_.writes_x()) placement.first += (axis.kernel - 1) * step;
    }
    placement.is_spread = placement.strides[row_dim_] != 1;
    return placement;
}

double BlockTiling::source_elements() const {
    double elements = real(problem_.batch());
    for (const Line& line : lines_) {
        const int64_t overlaps = (line.result_size - 1) / line.results;
        elements *= real(line.source_size + overlaps * (line.extent - 1) / line.source_step);
    }
    return elements;
}

// The errors grow as the root of all a sum's terms, and the bound as the count of those off the
// padding. That is more than enough, unless nearly all are on it.
Accuracy BlockTiling::accuracy() const {
    const bool sums_pixels = problem_.kind == Kind::kConvBwdWeight;
    const double terms = real(sums_pixels ? problem_.y.plane_size() : problem_.taps());
    const double landed = std::max(direct_products(problem_), 1.0) /
                          real(problem_.batch() * problem_.result().plane_size());
    Accuracy accuracy{.direct = false};
    accuracy.error_factor *= std::max(2 * std::sqrt(terms) / landed, 1.0);
    return accuracy;
}

// An axis with no window moves no weight, wherever simplified() has put it.
int64_t BlockTiling::weights_layout() const {
    uint64_t id = mix_bits(size_);
    for (const Line& line : lines_) {
        if (line.extent > 1) id = mix_bits(mix_bits(id ^ line.side) ^ line.extent);
    }
    return static_cast<int64_t>(id);
}

}  // namespace convops::cpu
