// Plain convolutions, and max and average pooling. An item is one element of the result.
#pragma once

#include <limits>

#include "generic/evaluator.hpp"
#include "generic/quantized_epilogue.hpp"

namespace convops::generic {

template <class Real>
class ElementEvaluator : Evaluator<Real> {
public:
    using Evaluator<Real>::Evaluator;

    static constexpr Items items(const Problem& problem) {
        return {Base::count_elements(problem), problem.work()};
    }

    constexpr void write(int64_t index) const {
        const Tensor& result = p_.result();
        if (index >= result.size()) return write_bias_gradient(index - result.size());
        const Coord at = result.coord(index);
        if constexpr (std::is_same_v<Real, float>) {
            if (p_.is_quantized()) return write_quantized(at);
        }
        finish(at, evaluate(at));
    }

private:
    using Base = Evaluator<Real>;
    using Base::buffers_, Base::divisor, Base::finish, Base::flat_index, Base::for_window, Base::p_,
        Base::read, Base::write_bias_gradient;

    // The sum over `count` source channels from `at`, whose weights are `weight_step` apart.
    constexpr Real dot(const Coord& at, int64_t weight, int64_t weight_step, int64_t count) const {
        const Tensor& source = p_.source();
        const int64_t first = source.offset(at);
        Real sum = 0;
        for (int64_t i = 0; i < count; ++i) {
            sum += load_element<Real>(buffers_.source(p_), source.dtype,
                                      first + i * source.strides[1]) *
                   load_element<Real>(buffers_.w, p_.w.dtype, weight + i * weight_step);
        }
        return sum;
    }

    // Calls visit(y) for each position of y that has x in its window.
    template <class Visit>
    constexpr void for_readers(const Coord& x, Visit visit) const {
        const Range d = p_.axes[0].spanning(x[2]);
        const Range h = p_.axes[1].spanning(x[3]);
        const Range w = p_.axes[2].spanning(x[4]);
        for (int64_t i = d.begin; i < d.end; ++i) {
            for (int64_t j = h.begin; j < h.end && p_.axes[0].hits(i, x[2]); ++j) {
                for (int64_t k = w.begin; k < w.end && p_.axes[1].hits(j, x[3]); ++k) {
                    if (p_.axes[2].hits(k, x[4])) visit(Coord{x[0], x[1], i, j, k});
                }
            }
        }
    }

    constexpr int64_t weight_offset(int64_t out, int64_t in, const Coord& x, const Coord& y) const {
        Coord at{out, in};
        for (int a = 0; a < 3; ++a) {
            at[2 + a] = (x[2 + a] - p_.axes[a].origin(y[2 + a])) / p_.axes[a].dilation;
        }
        return p_.w.offset(at);
    }

    // Calls visit(x, y, tap) for each product along an axis that goes into the result's `position`.
    template <class Visit>
    constexpr void for_repeating_terms(const Axis& axis, int64_t position, Visit visit) const {
        const Range own{position, position + 1};
        const Range taps = p_.kind == Kind::kConvBwdWeight ? own : Range{0, axis.kernel};
        const Range ys = p_.kind == Kind::kConvFwd ? own : Range{0, axis.out};
        for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
            const int64_t shift = tap * axis.dilation - axis.pad;
            for (int64_t y = ys.begin; y < ys.end; ++y) {
                const int64_t at = y * axis.stride + shift;
                const int64_t x = repeated_position(p_.padding, axis.in, at);
                if (!p_.writes_x() || x == position) {
                    visit(x, y, tap);
                } else if (at == x) {  // on to the position itself, or else to the end's padding
                    y = ceil_div((x < position ? position : axis.in) - shift, axis.stride) - 1;
                }
            }
        }
    }

    // Any direction of a convolution whose padding repeats x.
    constexpr Real sum_with_repeats(const Coord& at) const {
        const int64_t cx = p_.x_channels_per_group();
        const int64_t cy = p_.y_channels_per_group();
        LongSum<Real> sum;
        const auto add = [&](Coord x, Coord y, Coord w) {
            if (p_.kind == Kind::kConvFwd) {
                x[1] = at[1] / cy * cx;
                w[0] = at[1];
                sum += dot(x, p_.w.offset(w), p_.w.strides[1], cx);
            } else if (p_.kind == Kind::kConvBwdData) {
                y[1] = w[0] = at[1] / cx * cy;
                w[1] = at[1] % cx;
                sum += dot(y, p_.w.offset(w), p_.w.strides[0], cy);
            } else {
                x[1] = at[0] / cy * cx + at[1];
                y[1] = at[0];
                for (x[0] = y[0] = 0; x[0] < p_.batch(); ++x[0], ++y[0]) {
                    sum += read(p_.x, buffers_.x, x) * read(p_.y, buffers_.y, y);
                }
            }
        };
        for_repeating_terms(p_.axes[0], at[2], [&](int64_t xd, int64_t yd, int64_t td) {
            for_repeating_terms(p_.axes[1], at[3], [&](int64_t xh, int64_t yh, int64_t th) {
                for_repeating_terms(p_.axes[2], at[4], [&](int64_t xw, int64_t yw, int64_t tw) {
                    add({at[0], 0, xd, xh, xw}, {at[0], 0, yd, yh, yw}, {0, 0, td, th, tw});
                });
            });
        });
        return sum.value();
    }

    constexpr Real evaluate(const Coord& at) const {
        if (p_.padding != Padding::kZeros) return sum_with_repeats(at);
        const int64_t cx = p_.x_channels_per_group();
        const int64_t cy = p_.y_channels_per_group();
        Real sum = 0;
        switch (p_.kind) {
            case Kind::kConvFwd:
                for_window(at, [&](Coord x) {
                    x[1] = at[1] / cy * cx;
                    sum += dot(x, weight_offset(at[1], 0, x, at), p_.w.strides[1], cx);
                });
                return sum;
            case Kind::kConvBwdData:
                for_readers(at, [&](Coord y) {
                    y[1] = at[1] / cx * cy;
                    sum += dot(y, weight_offset(y[1], at[1] % cx, at, y), p_.w.strides[0], cy);
                });
                return sum;
            case Kind::kConvBwdWeight:
                return weight_gradient(at, at[0] / cy * cx + at[1]);
            case Kind::kMaxPoolFwd:
                return maximum(at);
            case Kind::kMaxPoolBwd:
                for_readers(at, [&](const Coord& y) {
                    const auto* indices = static_cast<const int64_t*>(buffers_.indices);
                    if (indices[p_.indices.offset(y)] != flat_index(at)) return;
                    sum += read(p_.y, buffers_.y, y);
                });
                return sum;
            case Kind::kAvgPoolFwd:
                return average(at);
            case Kind::kAvgPoolBwd:
                return average_gradient(at);
            default:  // the other kinds have evaluators of their own
                return sum;
        }
    }

    // As dot, for the result's `channel`, less the zero points.
    constexpr int64_t integer_dot(const Coord& at, int64_t channel, int64_t weight,
                                  int64_t weight_step, int64_t count) const {
        const Tensor& source = p_.source();
        const int64_t first = source.offset(at);
        const int32_t zx = zero_point(p_.input_zero_point, buffers_.input_zero_point);
        const int32_t zw = zero_point(p_.weights_zero_point, buffers_.weights_zero_point, channel);
        int64_t sum = 0;
        for (int64_t i = 0; i < count; ++i) {
            const int32_t x =
                load_integer(buffers_.source(p_), source.dtype, first + i * source.strides[1]);
            sum += int64_t{x - zx} *
                   (load_integer(buffers_.w, p_.w.dtype, weight + i * weight_step) - zw);
        }
        return sum;
    }

    constexpr void write_quantized(const Coord& at) const {
        const int64_t cx = p_.x_channels_per_group();
        const int64_t cy = p_.y_channels_per_group();
        int64_t sum = 0;
        if (p_.kind == Kind::kMaxPoolFwd) {
            const auto lowest = static_cast<Real>(lowest_code(p_.y.dtype));
            const Real best = maximum(at);
            store_element(buffers_.y, p_.y.dtype, p_.y.offset(at), best > lowest ? best : lowest);
            return;
        }
        if (p_.kind == Kind::kAvgPoolFwd) {
            const int32_t zx = zero_point(p_.input_zero_point, buffers_.input_zero_point);
            for_window(at, [&](const Coord& x) {
                sum += load_integer(buffers_.x, p_.x.dtype, p_.x.offset(x)) - zx;
            });
        } else if (p_.kind == Kind::kConvFwd) {
            for_window(at, [&](Coord x) {
                x[1] = at[1] / cy * cx;
                sum += integer_dot(x, at[1], weight_offset(at[1], 0, x, at), p_.w.strides[1], cx);
            });
        } else {
            for_readers(at, [&](Coord y) {
                y[1] = at[1] / cx * cy;
                sum += integer_dot(y, at[1], weight_offset(y[1], at[1] % cx, at, y),
                                   p_.w.strides[0], cy);
            });
        }
        finish_quantized(p_, buffers_, at, sum, p_.is_conv() ? 1 : divisor(at));
    }

    constexpr Real weight_gradient(const Coord& at, int64_t x_channel) const {
        std::array<Range, 3> ys{};
        Coord shift{};
        for (int a = 0; a < 3; ++a) {
            const Axis& axis = p_.axes[a];
            shift[a] = at[2 + a] * axis.dilation - axis.pad;
            ys[a] = landing_in({0, axis.in}, shift[a], axis.stride, {0, axis.out});
        }
        LongSum<Real> sum;
        for (int64_t n = 0; n < p_.batch(); ++n) {
            for (int64_t d = ys[0].begin; d < ys[0].end; ++d) {
                for (int64_t h = ys[1].begin; h < ys[1].end; ++h) {
                    for (int64_t w = ys[2].begin; w < ys[2].end; ++w) {
                        const Coord x{n, x_channel, d * p_.axes[0].stride + shift[0],
                                      h * p_.axes[1].stride + shift[1],
                                      w * p_.axes[2].stride + shift[2]};
                        sum +=
                            read(p_.x, buffers_.x, x) * read(p_.y, buffers_.y, {n, at[0], d, h, w});
                    }
                }
            }
        }
        return sum.value();
    }

    constexpr Real average(const Coord& at) const {
        LongSum<Real> sum;
        for_window(at, [&](const Coord& x) { sum += read(p_.x, buffers_.x, x); });
        return sum.over(divisor(at));
    }

    constexpr Real average_gradient(const Coord& at) const {
        LongSum<Real> sum;
        for_readers(at, [&](const Coord& y) { sum += read(p_.y, buffers_.y, y) / divisor(y); });
        return sum.value();
    }

    constexpr Real maximum(const Coord& at) const {
        Real best = -std::numeric_limits<Real>::infinity();
        int64_t winner = -1;
        for_window(at, [&](const Coord& x) {
            const Real value = read(p_.x, buffers_.x, x);
            if (winner < 0 || value > best || std::isnan(value)) {
                best = value;
                winner = flat_index(x);
            }
        });
        if (p_.indices.present()) {
            static_cast<int64_t*>(buffers_.indices)[p_.indices.offset(at)] = winner;
        }
        return best;
    }
};

}  // namespace convops::generic
