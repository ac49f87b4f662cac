// Finishes the sums of 8-bit codes. The matrix unit has multiplied the codes as they are, with the
// source's zero point on padding. families/gemm/gemm_quantized.cpp has what must be taken off.
#pragma once

#include "gpu/kernels/requantizer.hpp"
#include "gpu/params/gemm.hpp"

namespace convops::gpu {

// For N adjacent channels, in any number of rows.
template <class T, int N>
class QuantizedWriter {
    using Sums = typename Requantizer<N>::Sums;

public:
    CONVOPS_DEVICE QuantizedWriter(const GemmParams& p, const GemmPhase& phase, int, int channel)
        : result_(p.result),
          requantizer_(p.requantization, channel, corrections(p, phase, channel)) {
        const Requantization& q = p.requantization;
        if (!result_.has_source_sums) return;
        const auto* given = static_cast<const uint8_t*>(q.buffers.weights_zero_point);
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) {
            const uint8_t* own =
                given ? given + (channel + i) * q.weights_zero_point_stride : given;
            weights_zero_points_[i] = CodeReader<int8_t>(q.weights_dtype, own).zero_point();
        }
    }

    CONVOPS_DEVICE void write(const Vector<int32_t, N>& products, const ResultOffsets& at) const {
        auto sums = std::bit_cast<Sums>(products);
        if (result_.has_source_sums) {
            const uint32_t sum =
                static_cast<const uint32_t*>(result_.source_sums.data)[at.source_sums];
            CONVOPS_UNROLL
            for (int i = 0; i < N; ++i) sums[i] -= weights_zero_points_[i] * sum;
        }
        requantizer_.write(sums, result_.values.data, at.values, at.addend);
    }

private:
    CONVOPS_DEVICE static Sums corrections(const GemmParams& p, const GemmPhase& phase,
                                           int channel) {
        const uint32_t factor = -CodeReader<T>(p.requantization).zero_point();
        Sums sums = load_global<Sums>(
            advance(p.matrix, phase.weight_sums_at + int64_t{channel} * kSumBytes));
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) sums[i] *= factor;
        return sums;
    }

    const GemmResult& result_;
    Requantizer<N> requantizer_;
    Sums weights_zero_points_{};  // of the weights as they are packed
};

}  // namespace convops::gpu
