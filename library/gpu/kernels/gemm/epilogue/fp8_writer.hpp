// Finishes the sums of fp8. The dtypes of the result, the addend and the bias are chosen at run
// time.
#pragma once

#include "gpu/kernels/codes.hpp"
#include "gpu/kernels/epilogue.hpp"
#include "gpu/kernels/mixable_floats.hpp"
#include "gpu/params/gemm.hpp"
#include "gpu/platform/fp8_primitives.hpp"

namespace convops::gpu {

// For N adjacent channels, in any number of rows.
template <int N>
class Fp8Writer {
    using Floats = Vector<float, N>;

public:
    CONVOPS_DEVICE Fp8Writer(const GemmParams& p, const GemmPhase&, int, int channel)
        : q_(p.requantization),
          result_(p.result.values.data),
          addend_scale_(scalar(q_.buffers.addend_scale)),
          output_scale_(scalar(q_.buffers.output_scale)) {
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) {
            const int64_t own = channel + i;
            scale_[i] = scalar(q_.buffers.scale, own * q_.scale_stride);
            if (!q_.buffers.bias) continue;
            bias_[i] = load_floats<1>(q_.bias_dtype, q_.buffers.bias, own * q_.bias_stride)[0];
        }
    }

    CONVOPS_DEVICE void write(Floats values, const ResultOffsets& at) const {
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) values[i] = values[i] * scale_[i] + bias_[i];
        if (q_.buffers.addend) {
            const Floats terms = load_addend(at.addend);
            CONVOPS_UNROLL
            for (int i = 0; i < N; ++i) values[i] += terms[i] * addend_scale_;
        }
        activate(q_.epilogue, values);
        if (q_.result_dtype == DType::kF8E4M3) return store<F8E4M3>(values, at.values);
        if (q_.result_dtype == DType::kF8E5M2) return store<F8E5M2>(values, at.values);
        store_floats(q_.result_dtype, result_, at.values, values);
    }

private:
    CONVOPS_DEVICE static float scalar(const void* data, int64_t at = 0) {
        return data ? load_global<float>(static_cast<const float*>(data) + at) : 1;
    }

    CONVOPS_DEVICE Floats load_addend(int64_t at) const {
        if (q_.addend_dtype == DType::kF8E4M3) return load_addend_of<F8E4M3>(at);
        if (q_.addend_dtype == DType::kF8E5M2) return load_addend_of<F8E5M2>(at);
        return load_floats<N>(q_.addend_dtype, q_.buffers.addend, at);
    }

    template <class F8>
    CONVOPS_DEVICE Floats load_addend_of(int64_t at) const {
        const auto bytes = load_codes<N>(static_cast<const F8*>(q_.buffers.addend) + at);
        Floats values;
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) {
            const auto byte = static_cast<uint16_t>(byte_of(bytes, i));
            values[i] = widen(Half{to_half_bits<F8>(byte)}) * kHalfBitsScale<F8>;
        }
        return values;
    }

    template <class F8>
    CONVOPS_DEVICE void store(const Floats& values, int64_t at) const {
        Codes<N> bytes{};
        CONVOPS_UNROLL
        for (int i = 0; i < N; i += 2) {
            const float high = i + 1 < N ? values[i + 1] : 0;
            bytes[i / 4] |= saturate_pair<F8>(values[i] * output_scale_, high * output_scale_)
                            << i % 4 * 8;
        }
        store_codes<N>(static_cast<F8*>(result_) + at, bytes);
    }

    const Requantization& q_;
    void* result_;
    float addend_scale_;
    float output_scale_;
    Floats scale_;
    Floats bias_{};
};

}  // namespace convops::gpu
