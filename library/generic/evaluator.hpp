// What the generic evaluators share. An evaluator cuts a problem into items that any threads may
// write, in plain scalar code, for any strides and with no workspace. It has
//     static Items items(const Problem&);
//     void write(int64_t item) const;
#pragma once

#include "core/base/compensated_sum.hpp"
#include "core/problem/f64_activations.hpp"
#include "core/problem/problem.hpp"

namespace convops::generic {

using namespace core;

struct Items {
    int64_t count;
    double terms;  // what all of them cost, in products of a convolution
};

// `Real` is double for a problem of f64, and else float.
template <class Real>
class Evaluator {
public:
    constexpr Evaluator(const Problem& problem, const Buffers& buffers)
        : p_(problem), buffers_(buffers) {}

protected:
    // The result's elements, followed by those of the bias gradient.
    static constexpr int64_t count_elements(const Problem& problem) {
        return problem.result().size() + (problem.adds_bias() ? 0 : problem.bias.size());
    }

    // Applies the epilogue to a sum, and stores it in the result.
    constexpr void finish(const Coord& at, Real sum) const {
        const Coord channel{0, at[1]};
        const auto scale = [&](const Tensor& tensor, const void* data) {
            return tensor.present() ? read(tensor, data, channel) : 1;
        };
        EpilogueOf<Real> epilogue = p_.epilogue;
        Real value = epilogue.alpha * scale(p_.scale, buffers_.scale) * sum;
        if (p_.adds_bias()) value += read(p_.bias, buffers_.bias, channel);
        if (p_.addend.present()) {
            value += epilogue.beta * scale(p_.addend_scale, buffers_.addend_scale) *
                     read(p_.addend, buffers_.addend, at);
        }
        if (p_.slopes.present()) epilogue.slope = read(p_.slopes, buffers_.slopes, channel);
        value = activate_scalar(epilogue, value) * scale(p_.output_scale, buffers_.output_scale);
        store_element(buffers_.result(p_), p_.result().dtype, p_.result().offset(at), value);
    }

    static constexpr Real read(const Tensor& tensor, const void* data, const Coord& at) {
        return load_element<Real>(data, tensor.dtype, tensor.offset(at));
    }

    // Calls visit(x) for each position of x in the window of y.
    template <class Visit>
    constexpr void for_window(const Coord& y, Visit visit) const {
        const Window d = p_.axes[0].window(y[2]);
        const Window h = p_.axes[1].window(y[3]);
        const Window w = p_.axes[2].window(y[4]);
        for (int64_t i = 0; i < d.count; ++i) {
            for (int64_t j = 0; j < h.count; ++j) {
                for (int64_t k = 0; k < w.count; ++k) {
                    visit(Coord{y[0], y[1], d.first + i * d.step, h.first + j * h.step,
                                w.first + k * w.step});
                }
            }
        }
    }

    constexpr int64_t flat_index(const Coord& x) const {
        return (x[2] * p_.x.dims[3] + x[3]) * p_.x.dims[4] + x[4];
    }

    constexpr Real divisor(const Coord& y) const {
        const int64_t count = p_.average_divisor(p_.axes[0].window(y[2]), p_.axes[1].window(y[3]),
                                                 p_.axes[2].window(y[4]));
        return static_cast<Real>(count == 0 ? 1 : count);
    }

    constexpr void write_bias_gradient(int64_t channel) const {
        Tensor terms = p_.bias_sums_x ? p_.x : p_.y;
        const void* data = p_.bias_sums_x ? buffers_.x : buffers_.y;
        terms.dims[1] = 1;
        LongSum<Real> sum;
        for (int64_t i = 0; i < terms.size(); ++i) {
            sum += load_element<Real>(data, terms.dtype,
                                      terms.offset(terms.coord(i)) + channel * terms.strides[1]);
        }
        store_element(buffers_.bias, p_.bias.dtype, channel * p_.bias.strides[1], sum.value());
    }

    const Problem& p_;
    const Buffers& buffers_;
};

}  // namespace convops::generic
