// From the sum of one element of a quantized problem to its place in the result.
#pragma once

#include "core/problem/problem.hpp"
#include "core/problem/requantize.hpp"

namespace convops::generic {

using namespace core;

// Zero if the problem has no such operand.
constexpr int32_t zero_point(const Tensor& tensor, const void* data, int64_t channel = 0) {
    return tensor.present() ? load_integer(data, tensor.dtype, channel * tensor.strides[1]) : 0;
}

// `sum` has the zero points taken off, and no bias. `divisor` is that of an average.
constexpr void finish_quantized(const Problem& p, const Buffers& buffers, const Coord& at,
                                int64_t sum, float divisor = 1) {
    const auto of_channel = [&](const Tensor& tensor, const void* data) {
        return static_cast<const float*>(data)[at[1] * tensor.strides[1]];
    };
    const Tensor& result = p.result();
    void* data = buffers.result(p);
    const int64_t offset = result.offset(at);
    if (p.bias.present() && p.bias.dtype == DType::kS32) {
        sum += load_integer(buffers.bias, DType::kS32, at[1] * p.bias.strides[1]);
    }
    if (result.dtype == DType::kS32) {
        return store_integer(data, result.dtype, offset, static_cast<int32_t>(sum));
    }

    float value =
        rounded_product(static_cast<float>(sum) / divisor, of_channel(p.scale, buffers.scale));
    if (p.bias.present() && p.bias.dtype == DType::kF32) value += of_channel(p.bias, buffers.bias);
    if (p.addend.present()) {
        const float term =
            load_element(buffers.addend, p.addend.dtype, p.addend.offset(at)) -
            static_cast<float>(zero_point(p.addend_zero_point, buffers.addend_zero_point));
        value += rounded_product(term, of_channel(p.addend_scale, buffers.addend_scale));
    }
    value = activate_reproducibly(p.epilogue, value);
    if (is_float(result.dtype)) return store_element(data, result.dtype, offset, value);
    store_integer(
        data, result.dtype, offset,
        quantize(rounded_product(value, of_channel(p.output_scale, buffers.output_scale)),
                 result.dtype, zero_point(p.output_zero_point, buffers.output_zero_point)));
}

}  // namespace convops::generic
