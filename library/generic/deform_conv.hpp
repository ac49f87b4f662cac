// Deformable convolution and its gradients.
#pragma once

#include <cmath>

#include "generic/evaluator.hpp"
#include "generic/sender_lists.hpp"
#include "generic/strips.hpp"

namespace convops::generic {

// The two positions along one axis that a sample lies between.
template <class Real>
struct Neighbours {
    constexpr Neighbours(int64_t tap, Real offset) {
        constexpr Real kOutside = 0x1p60F;  // of any image, from any tap
        const Real near = offset > -kOutside && offset < kOutside ? offset : kOutside;
        auto whole = static_cast<int64_t>(near);
        if (static_cast<Real>(whole) > near) --whole;
        weights[1] = std::isnan(offset) ? offset : near - static_cast<Real>(whole);
        weights[0] = whole == -1 ? -offset : 1 - weights[1];  // only there was it rounded
        first = tap + whole;
    }

    int64_t first = 0;
    std::array<Real, 2> weights{};
};

template <class Real>
class DeformConvEvaluator : Evaluator<Real> {
public:
    using Evaluator<Real>::Evaluator;

    // Backward-data has the strips of x, and then an item for each sample of an offset group.
    static constexpr Items items(const Problem& problem) {
        const double terms = kTermsPerProduct * problem.work();
        if (!problem.writes_x()) return {Base::count_elements(problem), terms};
        const int64_t strips = count_strips(problem.x);
        return {strips + problem.offsets.size() / 2,
                terms + static_cast<double>(strips) * static_cast<double>(problem.y.plane_size()) *
                            static_cast<double>(problem.taps())};
    }

    constexpr void write(int64_t item) const {
        if (p_.writes_x()) {
            const int64_t strips = count_strips(p_.x);
            return item < strips ? write_input_gradients(item)
                                 : write_sample_gradients(item - strips);
        }
        const Tensor& result = p_.result();
        if (item >= result.size()) return this->write_bias_gradient(item - result.size());
        const Coord at = result.coord(item);
        finish(at, p_.writes_weights() ? weight_gradient(at) : convolve(at));
    }

    // In backward-data, the senders are the samples, and a plane is an offset group of an image. A
    // sample's bin is the position of its last corner, which may lie one past the image's end.
    static constexpr SenderCounts senders(const Problem& problem) {
        return {.planes = problem.batch() * problem.offset_groups(),
                .per_plane = problem.taps() * problem.y.plane_size(),
                .bins_per_plane = (problem.x.dims[3] + 1) * (problem.x.dims[4] + 1),
                .need_order = true};
    }

    constexpr int64_t bin_of(int64_t sender) const {
        const Coord at = sample_coord(sender);
        const Sample sample = locate(at, at[1] / p_.taps(), at[1] % p_.taps());
        return bin_at(sample.down.first + 1, sample.across.first + 1);
    }

    // The elements of x, and then the samples.
    static constexpr Items gathered_items(const Problem& problem) {
        return {problem.x.size() + problem.offsets.size() / 2, kTermsPerProduct * problem.work()};
    }

    constexpr void gather(int64_t item, const SenderLists& lists) const {
        if (item >= p_.x.size()) return write_sample_gradients(item - p_.x.size());
        const Coord x = p_.x.coord(item);
        const int64_t group = x[1] / offset_group_size();
        const int64_t plane = x[0] * p_.offset_groups() + group;
        LongSum<Real> sum;
        for (int corner = 0; corner < kCorners; ++corner) {
            const int64_t bin = bin_at(x[3] + 1 - corner / 2, x[4] + 1 - corner % 2);
            lists.for_each(plane, bin, [&](int32_t sender) {
                const Coord y = sample_coord(plane * lists.senders.per_plane + sender);
                const int64_t tap = y[1] % p_.taps();
                const Sample sample = locate(y, group, tap);
                sum += sample.weight(corner) * (sample.mask * sample_gradient(y, x[1], tap));
            });
        }
        finish(x, sum.value());
    }

private:
    using Base = Evaluator<Real>;
    using Base::buffers_, Base::finish, Base::p_, Base::read;

    static constexpr double kTermsPerProduct = 5;

    // A sample's corners are numbered top left, top right, bottom left, bottom right.
    static constexpr int kCorners = 4;

    struct Sample {
        constexpr Real weight(int corner) const {
            return down.weights[corner / 2] * across.weights[corner % 2];
        }

        int64_t image;
        Neighbours<Real> down;
        Neighbours<Real> across;
        Real mask;
    };

    constexpr int64_t offset_group_size() const { return p_.x.channels() / p_.offset_groups(); }

    constexpr Coord weight_at(int64_t out, int64_t in, int64_t tap) const {
        return {out, in, 0, tap / p_.axes[2].kernel, tap % p_.axes[2].kernel};
    }

    // Samples are numbered as the elements of a mask are.
    constexpr Coord sample_coord(int64_t index) const {
        Tensor samples = p_.offsets;
        samples.dims[1] /= 2;
        return samples.coord(index);
    }

    constexpr int64_t bin_at(int64_t row, int64_t column) const {
        const Range rows{0, p_.x.dims[3] + 1};
        const Range columns{0, p_.x.dims[4] + 1};
        return rows.contains(row) && columns.contains(column) ? row * columns.end + column
                                                              : kNowhere;
    }

    // The channel of `y` is ignored.
    constexpr Sample locate(const Coord& y, int64_t offset_group, int64_t tap) const {
        const Coord at{y[0], offset_group * p_.taps() + tap, 0, y[3], y[4]};
        const auto along = [&](int a) {
            const Axis& axis = p_.axes[a];
            return Neighbours<Real>(
                axis.origin(y[2 + a]) + weight_at(0, 0, tap)[2 + a] * axis.dilation,
                read(p_.offsets, buffers_.offsets, {at[0], 2 * at[1] + a - 1, 0, at[3], at[4]}));
        };
        return {y[0], along(1), along(2), p_.mask.present() ? read(p_.mask, buffers_.mask, at) : 1};
    }

    // Its place in a plane of x, or -1 if it is outside.
    constexpr int64_t position_of(const Sample& sample, int corner) const {
        const int64_t row = sample.down.first + corner / 2;
        const int64_t column = sample.across.first + corner % 2;
        const bool is_inside =
            row >= 0 && row < p_.x.dims[3] && column >= 0 && column < p_.x.dims[4];
        return is_inside ? row * p_.x.dims[4] + column : -1;
    }

    constexpr Real value_at(const Sample& sample, int corner, int64_t channel) const {
        if (position_of(sample, corner) < 0) return 0;
        const Coord at{sample.image, channel, 0, sample.down.first + corner / 2,
                       sample.across.first + corner % 2};
        return p_.writes_x() ? read(p_.forward_x, buffers_.forward_x, at)
                             : read(p_.x, buffers_.x, at);
    }

    constexpr Real take(const Sample& sample, int64_t channel) const {
        Real sum = 0;
        for (int i = 0; i < kCorners; ++i) sum += sample.weight(i) * value_at(sample, i, channel);
        return sample.mask * sum;
    }

    constexpr Real convolve(const Coord& y) const {
        const int64_t cx = p_.x_channels_per_group();
        const int64_t first = y[1] / p_.y_channels_per_group() * cx;
        LongSum<Real> sum;
        for (int64_t tap = 0; tap < p_.taps(); ++tap) {
            for (int64_t c = first; c < first + cx;) {
                const int64_t group = c / offset_group_size();
                const Sample sample = locate(y, group, tap);
                const int64_t end = std::min((group + 1) * offset_group_size(), first + cx);
                for (; c < end; ++c) {
                    sum +=
                        take(sample, c) * read(p_.w, buffers_.w, weight_at(y[1], c - first, tap));
                }
            }
        }
        return sum.value();
    }

    // Calls visit(y) for each pixel of one plane of y.
    template <class Visit>
    constexpr void for_plane(int64_t image, int64_t channel, Visit visit) const {
        for (Coord y{image, channel}; y[3] < p_.y.dims[3]; ++y[3]) {
            for (y[4] = 0; y[4] < p_.y.dims[4]; ++y[4]) visit(y);
        }
    }

    constexpr Real weight_gradient(const Coord& w) const {
        const int64_t channel = w[0] / p_.y_channels_per_group() * p_.x_channels_per_group() + w[1];
        const int64_t group = channel / offset_group_size();
        const int64_t tap = w[3] * p_.axes[2].kernel + w[4];
        LongSum<Real> sum;
        for (int64_t image = 0; image < p_.batch(); ++image) {
            for_plane(image, w[0], [&](const Coord& y) {
                sum += take(locate(y, group, tap), channel) * read(p_.y, buffers_.y, y);
            });
        }
        return sum.value();
    }

    // Of the sample, mask included, that a tap of pixel `y` takes from a channel of x.
    constexpr Real sample_gradient(Coord y, int64_t channel, int64_t tap) const {
        const int64_t cx = p_.x_channels_per_group();
        const int64_t cy = p_.y_channels_per_group();
        Coord w = weight_at(channel / cx * cy, channel % cx, tap);
        Real sum = 0;
        for (const int64_t end = w[0] + cy; w[0] < end; ++w[0]) {
            y[1] = w[0];
            sum += read(p_.y, buffers_.y, y) * read(p_.w, buffers_.w, w);
        }
        return sum;
    }

    constexpr void write_input_gradients(int64_t item) const {
        Strip<Real> strip(p_.x, item);
        const Coord plane = strip.coord(0);
        const int64_t group = plane[1] / offset_group_size();
        for (int64_t tap = 0; tap < p_.taps(); ++tap) {
            for_plane(plane[0], 0, [&](const Coord& y) {
                const Sample sample = locate(y, group, tap);
                Real gradient = 0;
                bool is_known = false;
                for (int i = 0; i < kCorners; ++i) {
                    const int64_t position = position_of(sample, i);
                    if (!strip.positions().contains(position)) continue;
                    if (!is_known) gradient = sample.mask * sample_gradient(y, plane[1], tap);
                    is_known = true;
                    strip[position] += sample.weight(i) * gradient;
                }
            });
        }
        strip.for_each([&](const Coord& x, Real sum) { finish(x, sum); });
    }

    constexpr void write_sample_gradients(int64_t item) const {
        const Coord at = sample_coord(item);
        const int64_t group = at[1] / p_.taps();
        const int64_t tap = at[1] % p_.taps();
        const Sample sample = locate(at, group, tap);
        std::array<Real, kCorners> dots{};
        for (int64_t c = group * offset_group_size(); c < (group + 1) * offset_group_size(); ++c) {
            const Real gradient = sample_gradient(at, c, tap);
            for (int i = 0; i < kCorners; ++i) dots[i] += gradient * value_at(sample, i, c);
        }
        const auto store = [&](const Tensor& tensor, void* data, int64_t channel, Real value) {
            store_element(data, tensor.dtype, tensor.offset({at[0], channel, 0, at[3], at[4]}),
                          value);
        };
        const std::array<Real, 2>& down = sample.down.weights;
        const std::array<Real, 2>& across = sample.across.weights;
        store(p_.grad_offsets, buffers_.grad_offsets, 2 * at[1],
              sample.mask * (across[0] * (dots[2] - dots[0]) + across[1] * (dots[3] - dots[1])));
        store(p_.grad_offsets, buffers_.grad_offsets, 2 * at[1] + 1,
              sample.mask * (down[0] * (dots[1] - dots[0]) + down[1] * (dots[3] - dots[2])));
        if (!p_.grad_mask.present()) return;
        Real sum = 0;
        for (int i = 0; i < kCorners; ++i) sum += sample.weight(i) * dots[i];
        store(p_.grad_mask, buffers_.grad_mask, at[1], sum);
    }
};

}  // namespace convops::generic
