#include "graph/verify/indirect_estimate.hpp"

#include "core/verify/reference.hpp"

namespace convops::graph {
namespace {

constexpr double kInterpolationRoundoffs = 8;  // of the largest pixel that a sample is near
constexpr double kMostPositionError = 1;       // in pixels

// Where a tap falls on one axis.
Estimate position_of(const Axis& axis, int64_t out, int64_t tap, const Estimate& offset) {
    const double position =
        static_cast<double>(out * axis.stride - axis.pad + tap * axis.dilation) + offset.value;
    return {position, offset.error + kRoundoff * std::abs(position)};
}

// The pixels that may have a share in a sample.
Range pixels_near(const Estimate& position, const Axis& axis) {
    const auto clamped = [&](double pixel) {
        return static_cast<int64_t>(
            std::clamp(std::floor(pixel), 0.0, static_cast<double>(axis.in)));
    };
    return {clamped(position.value - position.error), clamped(position.value + position.error + 2)};
}

double share_of(int64_t pixel, const Estimate& position) {
    return std::max(1 - std::abs(position.value - static_cast<double>(pixel)), 0.0);
}

Estimate sample(const Problem& problem, int64_t n, int64_t channel, const Estimate& y,
                const Estimate& x, const LoadElement& load) {
    if (!std::isfinite(y.value + x.value) || y.error + x.error > kMostPositionError) {
        return kInconclusive;
    }
    const Range rows = pixels_near(y, problem.axes[1]);
    const Range columns = pixels_near(x, problem.axes[2]);
    Estimate sum;
    double largest = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t column = columns.begin; column < columns.end; ++column) {
            const Estimate pixel =
                load(operand_of(kLayerX), problem.x.offset({n, channel, 0, row, column}));
            const double share = share_of(row, y) * share_of(column, x);
            sum.value += share * pixel.value;
            sum.error += share * pixel.error;
            largest = std::max(largest, std::abs(pixel.value) + pixel.error);
        }
    }
    // From one pixel to the next, a sample changes by twice the largest at most.
    sum.error += largest * (2 * (y.error + x.error) + kInterpolationRoundoffs * kRoundoff);
    return sum;
}

}  // namespace

void for_each_deformed_sample(const Problem& problem, const Coord& at, const LoadElement& load,
                              const std::function<void(Estimate, int64_t)>& visit) {
    const auto [n, out_channel, depth, out_row, out_column] = at;
    const int64_t group = out_channel / problem.y_channels_per_group();
    const int64_t channels_per_offset_group = problem.x.channels() / problem.offset_groups();
    for (int64_t c = 0; c < problem.x_channels_per_group(); ++c) {
        const int64_t channel = group * problem.x_channels_per_group() + c;
        for (int64_t tap = 0; tap < problem.taps(); ++tap) {
            const int64_t row = tap / problem.axes[2].kernel;
            const int64_t column = tap % problem.axes[2].kernel;
            const int64_t place = channel / channels_per_offset_group * problem.taps() + tap;
            const auto read = [&](LayerInput input, const Tensor& tensor, int64_t index) {
                return load(operand_of(input), tensor.offset({at[0], index, 0, at[3], at[4]}));
            };
            const Estimate y = position_of(problem.axes[1], out_row, row,
                                           read(kLayerOffsets, problem.offsets, 2 * place));
            const Estimate x = position_of(problem.axes[2], out_column, column,
                                           read(kLayerOffsets, problem.offsets, 2 * place + 1));
            Estimate value = sample(problem, n, channel, y, x, load);
            if (problem.mask.present()) {
                value = estimate(Function::kMultiply,
                                 std::array{value, read(kLayerMask, problem.mask, place)});
            }
            visit(value, problem.w.offset({out_channel, c, depth, row, column}));
        }
    }
}

Estimate index_of_maximum(const Problem& problem, const Coord& at, const LoadElement& load) {
    Problem by_index = problem;  // in which an element's offset is its index
    const Coord& dims = problem.x.dims;
    by_index.x.strides = {0, 0, dims[3] * dims[4], dims[4], 1};
    Estimate best{-INFINITY};
    int64_t winner = -1;
    double highest_loser = -INFINITY;  // of those that rounding could raise
    bool has_nan = false;
    for_each_reference_term(by_index, at, [&](int64_t index, int64_t) {
        const Coord in_plane = problem.x.coord(index);
        Estimate x = load(operand_of(kLayerX),
                          problem.x.offset({at[0], at[1], in_plane[2], in_plane[3], in_plane[4]}));
        has_nan |= std::isnan(x.value);
        if (winner < 0 || x.value > best.value) {
            std::swap(x, best);
            winner = index;
        }
        if (x.error + best.error > 0) highest_loser = std::max(highest_loser, x.value + x.error);
    });
    if (has_nan || highest_loser >= best.value - best.error) return kInconclusive;
    return {static_cast<double>(winner)};
}

Estimate unpooled_element(const Problem& problem, const Coord& at, const LoadElement& load) {
    const Coord& dims = problem.x.dims;
    const auto wanted = static_cast<double>((at[2] * dims[3] + at[3]) * dims[4] + at[4]);
    const Tensor& pooled = problem.y;
    for (int64_t i = pooled.dims[2] * pooled.dims[3] * pooled.dims[4]; i-- > 0;) {  // the last wins
        Coord source = pooled.coord(i);
        std::copy_n(at.begin(), 2, source.begin());
        const Estimate index = load(operand_of(kLayerIndices), problem.indices.offset(source));
        if (!index.is_conclusive()) return kInconclusive;
        if (index.value == wanted) return load(operand_of(kLayerX), pooled.offset(source));
    }
    return {};
}

}  // namespace convops::graph
