// How a convolution is cut into the dense, short ones that Toom-Cook's F(m, r) takes. Along an
// axis:
//
//   phase   results that have the same taps. Backward, a stride of s makes s of them
//   piece   at most r of a phase's taps. Forward, a stride of s deals them into s sets first
//   tile    m results of a phase, as far apart as the taps are
//   cell    the neighbouring results of as many tiles as the dilation
//
// Five taps at stride 2 under F(4, 3) are the pieces {0, 2, 4} and {1, 3}. The second is short, so
// it has no product at infinity: 6 + 5 multiplications make 4 results, in place of 20.
#pragma once

#include "core/problem/axis_phase.hpp"
#include "cpu/kernels/args/fast.hpp"
#include "cpu/model/cost.hpp"

namespace convops::cpu {

inline constexpr int64_t kMaxTilePoints = 216;

using AxisCounts = std::array<int64_t, 3>;

constexpr int64_t product_of(const AxisCounts& counts) { return counts[0] * counts[1] * counts[2]; }

// The position that is `index` in row-major order.
constexpr AxisCounts position_in(const AxisCounts& counts, int64_t index) {
    return {index / (counts[1] * counts[2]), index / counts[2] % counts[1], index % counts[2]};
}

// One phase of an axis, under a transform.
struct TiledPhase : AxisPhase {
    const AxisTransform* transform;

    bool is_transformed() const { return transform->points() > 1; }
    int64_t tap_spacing() const { return is_transformed() ? source_step : 1; }  // in a piece
    int64_t result_spacing() const { return is_transformed() ? tap_step : 1; }  // in a tile
    int64_t input_spacing() const { return source_step * result_spacing(); }
    int64_t cell() const { return transform->results * result_spacing(); }

    // The whole pieces come first.
    int64_t pieces() const { return pieces_before(taps); }
    int64_t whole_pieces() const {
        return pieces_before(taps - (transform->taps - 1) * tap_spacing());
    }
    int64_t first_tap(int64_t piece) const {
        return piece % tap_spacing() + piece / tap_spacing() * transform->taps * tap_spacing();
    }
    int64_t taps_of(int64_t piece) const {
        return std::min(transform->taps, ceil_div(taps - first_tap(piece), tap_spacing()));
    }

    // Of one tile.
    int64_t products() const { return pieces() * (transform->points() - 1) + whole_pieces(); }

    int64_t tiles_in(int64_t results) const {
        return results / cell() * result_spacing() + std::min(results % cell(), result_spacing());
    }

    // The source that some results read, padding included.
    Range reach_of(Range results) const {
        return {source_first + results.begin * source_step,
                source_first + (results.end - 1) * source_step + (taps - 1) * tap_step + 1};
    }

private:
    int64_t pieces_before(int64_t tap) const {
        const int64_t period = transform->taps * tap_spacing();
        return tap <= 0 ? 0 : tap / period * tap_spacing() + std::min(tap % period, tap_spacing());
    }
};

// One phase of all three axes. Its boxes count the phase's own results.
struct TilePhase : std::array<TiledPhase, 3> {
    template <class Count>
    AxisCounts each(Count count) const {
        return {std::invoke(count, (*this)[0]), std::invoke(count, (*this)[1]),
                std::invoke(count, (*this)[2])};
    }

    AxisCounts points() const;
    AxisCounts results() const;
    AxisCounts taps() const;
    AxisCounts pieces() const { return each(&TiledPhase::pieces); }

    // Calls visit(the point's index, the pieces that have a product there).
    template <class Visit>
    void for_each_point(Visit visit) const {
        const AxisCounts counts = points();
        const AxisCounts all = pieces();
        const AxisCounts whole = each(&TiledPhase::whole_pieces);
        const auto at = [&](int a, int64_t i) { return i == counts[a] - 1 ? whole[a] : all[a]; };
        int64_t point = 0;
        for (int64_t d = 0; d < counts[0]; ++d) {
            for (int64_t h = 0; h < counts[1]; ++h) {
                for (int64_t w = 0; w < counts[2]; ++w) {
                    visit(point++, AxisCounts{at(0, d), at(1, h), at(2, w)});
                }
            }
        }
    }

    Box results_of(Box cells) const;
    int64_t tiles_in(const Coord& results) const;
    Box source_of(Box results, const Coord& source_dims) const;

    // Visits the tiles of a box in runs along the width, which have one from each cell. Calls
    // visit(the first result of the run, its tiles).
    template <class Visit>
    void for_each_run(const Box& box, Visit visit) const {
        Coord at = box.first();
        const auto along = [&](Dim dim, auto next) {
            const int64_t spacing = (*this)[dim - kD].result_spacing();
            const int64_t cell = (*this)[dim - kD].cell();
            for (int64_t first = box[dim].begin; first < box[dim].end; first += cell) {
                const int64_t end = std::min(first + spacing, box[dim].end);
                for (at[dim] = first; at[dim] < end; ++at[dim]) next();
            }
        };
        const auto row = [&] {
            const int64_t end = std::min(box[kW].begin + back().result_spacing(), box[kW].end);
            for (at[kW] = box[kW].begin; at[kW] < end; ++at[kW]) {
                visit(at, ceil_div(box[kW].end - at[kW], back().cell()));
            }
        };
        for (; at[kN] < box[kN].end; ++at[kN]) along(kD, [&] { along(kH, row); });
    }
};

// The points of a transform. A tile that is shorter along its outer axes has fewer weights to read,
// and wastes less of a small image.
struct TilePoints {
    int64_t inner = 1;  // along the last axis that has a window
    int64_t outer = 1;
};

// The transform of each axis: of those with its number of points or one fewer, or the identity, the
// one with the fewest multiplications. Neither that nor the order of the weights depends on the
// image's size or on its padding.
class ToomCookTiling {
public:
    // What the constructor needs, and then what the families need of its result.
    static Verdict check(const Problem& problem, const Options& options);
    Verdict check_tiles(const Options& options) const;

    ToomCookTiling(const Problem& problem, const FastKernels& kernels, TilePoints points);

    // Phase i has tap i, in row-major order.
    int64_t phase_count() const { return product_of(phase_counts_); }
    TilePhase phase(int64_t index) const;

    // A phase with the most results and the most taps that any has.
    const TilePhase& largest() const { return largest_; }
    int64_t points() const { return product_of(largest_.points()); }
    int64_t transformed_axes() const;
    int64_t tiles_per_cell() const {
        return product_of(largest_.each(&TiledPhase::result_spacing));
    }
    Coord cells() const;
    int64_t tiles() const;  // of the largest phase

    // Of one tile of every phase together.
    int64_t products() const;

    // To transform one channel of a tile to or from one point.
    double point_cycles(const Isa& isa) const;
    Accuracy accuracy(const Accuracy& of_products) const;

    // All that decides where a transformed weight goes.
    int64_t weights_layout() const;

private:
    // Rounding errors come from every tap, but their bound only from the taps that land on the
    // source. This is 1 if a third of them do, and else what the bound grows by.
    double padding_factor() const;

    TiledPhase phase_of(int axis, int64_t first_result, const AxisTransform* transform) const;
    int64_t products_of(int axis, const AxisTransform* transform) const;
    const AxisTransform* choose(int axis, int64_t points) const;

    const Problem& problem_;
    const FastKernels& kernels_;
    AxisCounts phase_counts_{1, 1, 1};
    TilePhase largest_{};
};

}  // namespace convops::cpu
