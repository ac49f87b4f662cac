#include "cpu/families/fast/toom_cook_tiling.hpp"

#include <numbers>

#include "cpu/families/checks.hpp"
#include "cpu/families/direct_products.hpp"

namespace convops::cpu {

AxisCounts TilePhase::points() const {
    return each([](const TiledPhase& phase) { return phase.transform->points(); });
}

AxisCounts TilePhase::results() const {
    return each([](const TiledPhase& phase) { return phase.transform->results; });
}

AxisCounts TilePhase::taps() const {
    return each([](const TiledPhase& phase) { return phase.transform->taps; });
}

Box TilePhase::results_of(Box cells) const {
    for (int a = 0; a < 3; ++a) {
        const TiledPhase& phase = (*this)[a];
        Range& range = cells[kD + a];
        range = {range.begin * phase.cell(), std::min(range.end * phase.cell(), phase.count)};
    }
    return cells;
}

int64_t TilePhase::tiles_in(const Coord& results) const {
    int64_t tiles = results[kN];
    for (int a = 0; a < 3; ++a) tiles *= (*this)[a].tiles_in(results[kD + a]);
    return tiles;
}

Box TilePhase::source_of(Box results, const Coord& source_dims) const {
    for (int a = 0; a < 3; ++a) results[kD + a] = (*this)[a].reach_of(results[kD + a]);
    return results.within(source_dims);
}

Verdict ToomCookTiling::check(const Problem& problem, const Options& options) {
    constexpr int64_t kMaxStride = 8;
    constexpr int64_t kMaxKernel = 320;
    if (!options.allows_winograd()) return refuse("needs the Winograd permission");
    if (std::min(problem.x_channels_per_group(), problem.y_channels_per_group()) < kFewChannels) {
        return refuse("needs at least {} inputs and outputs per group", kFewChannels);
    }
    for (const Axis& axis : problem.axes) {
        if (axis.kernel > kMaxKernel) {
            return refuse("needs at most {} taps along an axis, not {}", kMaxKernel, axis.kernel);
        }
        if (axis.stride > kMaxStride) {
            return refuse("needs strides of at most {}, not {}", kMaxStride, axis.stride);
        }
        if (problem.writes_x() &&
            (axis.stride > axis.kernel || std::gcd(axis.stride, axis.dilation) > 1)) {
            return refuse("needs a tap for every phase of the stride");
        }
    }
    return check_tileable(problem);
}

// A box has all the pieces of at least one cell in its workspace.
Verdict ToomCookTiling::check_tiles(const Options& options) const {
    constexpr int64_t kMaxPieces = 64;
    constexpr int64_t kMaxCellTiles = 64;
    const int64_t pieces = product_of(largest_.pieces());
    if (pieces > kMaxPieces) {
        return refuse("needs a kernel of at most {} pieces, not {}", kMaxPieces, pieces);
    }
    if (tiles_per_cell() > kMaxCellTiles) {
        return refuse("needs dilations whose product is at most {}", kMaxCellTiles);
    }
    // Tiles that lie mostly on the padding or outside the image are slow, and less accurate. They
    // serve only weights that have been packed for another image.
    if (options.packed_format == 0 && (padding_factor() > 1 || real(tiles()) * real(products()) >
                                                                   2 * direct_products(problem_))) {
        return refuse("needs tiles that lie mostly within the image");
    }
    return accept();
}

ToomCookTiling::ToomCookTiling(const Problem& problem, const FastKernels& kernels,
                               TilePoints points)
    : problem_(problem), kernels_(kernels) {
    constexpr int64_t kMostPointsIn3d = 6;
    std::array<const AxisTransform*, 3> chosen{};
    bool is_outer = false;
    for (int a = 2; a >= 0; --a) {
        if (problem.writes_x()) phase_counts_[a] = problem.axes[a].stride;
        chosen[a] = choose(a, is_outer ? points.outer : points.inner);
        is_outer |= problem.axes[a].kernel > 1;
    }
    // Three axes take fewer points each, or their weights would be too many: 4x6x6, and 6x6x6.
    if (points.outer >= kMostPointsIn3d &&
        std::ranges::all_of(chosen, [](auto* each) { return each->points() > 1; })) {
        chosen = {choose(0, points.outer - 2), choose(1, kMostPointsIn3d),
                  choose(2, kMostPointsIn3d)};
    }
    for (int a = 0; a < 3; ++a) {
        largest_[a] = phase_of(a, 0, chosen[a]);
        largest_[a].taps = ceil_div(problem.axes[a].kernel, phase_counts_[a]);
    }
}

TiledPhase ToomCookTiling::phase_of(int axis, int64_t first_result,
                                    const AxisTransform* transform) const {
    const Axis& along = problem_.axes[axis];
    return {problem_.writes_x() ? backward_phase(along, {first_result, along.in})
                                : forward_phase(along, {0, along.out}),
            transform};
}

int64_t ToomCookTiling::products_of(int axis, const AxisTransform* transform) const {
    int64_t products = 0;
    for (int64_t i = 0; i < phase_counts_[axis]; ++i) {
        products += phase_of(axis, i, transform).products();
    }
    return products;
}

const AxisTransform* ToomCookTiling::choose(int axis, int64_t points) const {
    const AxisTransform* best = &kernels_.transforms.front();
    const Axis& along = problem_.axes[axis];
    if (along.kernel == 1 || (along.stride > 1 && along.dilation > 1)) return best;
    for (const AxisTransform& each : kernels_.transforms) {
        if (round_up(each.points(), 2) == points &&
            products_of(axis, &each) * best->results < products_of(axis, best) * each.results) {
            best = &each;
        }
    }
    return best;
}

TilePhase ToomCookTiling::phase(int64_t index) const {
    if (phase_count() == 1) return largest_;
    const AxisCounts at = position_in(phase_counts_, index);
    TilePhase phase{};
    for (int a = 0; a < 3; ++a) {
        const int64_t result = at[a] * problem_.axes[a].dilation - problem_.axes[a].pad;
        const int64_t first = result - floor_div(result, phase_counts_[a]) * phase_counts_[a];
        phase[a] = phase_of(a, first, largest_[a].transform);
    }
    return phase;
}

int64_t ToomCookTiling::transformed_axes() const {
    return std::ranges::count_if(largest_, &TiledPhase::is_transformed);
}

Coord ToomCookTiling::cells() const {
    const auto [d, h, w] =
        largest_.each([](const TiledPhase& phase) { return ceil_div(phase.count, phase.cell()); });
    return {problem_.batch(), 1, d, h, w};
}

int64_t ToomCookTiling::tiles() const {
    return largest_.tiles_in(largest_.results_of(Box::whole(cells())).sizes());
}

int64_t ToomCookTiling::products() const {
    int64_t products = 1;
    for (int a = 0; a < 3; ++a) products *= products_of(a, largest_[a].transform);
    return products;
}

double ToomCookTiling::point_cycles(const Isa& isa) const {
    constexpr double kAxisVectorCycles = 3;
    constexpr double kLongAxisVectorCycles = 4;
    constexpr double kFarCacheCycles = 0.4;  // the points of a box do not fit L1
    double vector_cycles = 0;
    for (const int64_t points : largest_.points()) {
        if (points > 1) vector_cycles += points <= 6 ? kAxisVectorCycles : kLongAxisVectorCycles;
    }
    return vector_cycles / real(isa.lanes) + kFarCacheCycles;
}

double ToomCookTiling::padding_factor() const {
    constexpr double kLeastLandedShare = 1.0 / 3;
    const Tensor& results = problem_.writes_x() ? problem_.x : problem_.y;
    const double taps =
        real(pixel_count(results.dims)) * real(problem_.taps()) / real(phase_count());
    return std::max(kLeastLandedShare * taps / std::max(direct_products(problem_), 1.0), 1.0);
}

Accuracy ToomCookTiling::accuracy(const Accuracy& of_products) const {
    double growth = padding_factor();
    for (const int64_t points : largest_.points()) {
        if (points > 4) growth *= points <= 6 ? std::numbers::sqrt2 : 4;
    }
    return {.error_factor = of_products.error_factor * growth,
            .direct = false,
            .norm_factor = of_products.norm_factor * growth};
}

// An axis with no window moves no weight, wherever simplified() has put it.
int64_t ToomCookTiling::weights_layout() const {
    uint64_t id = 0;
    for (int a = 0; a < 3; ++a) {
        if (problem_.axes[a].kernel == 1) continue;
        const TiledPhase& phase = largest_[a];
        for (const int64_t value : {phase.transform->results, phase.transform->taps,
                                    phase.tap_spacing(), phase_counts_[a]}) {
            id = mix_bits(id ^ value);
        }
    }
    return static_cast<int64_t>(id);
}

}  // namespace convops::cpu
