// Finishes floating-point sums, or leaves them as a split's partial sums.
#pragma once

#include "gpu/kernels/epilogue.hpp"
#include "gpu/params/gemm.hpp"

namespace convops::gpu {

// For N adjacent channels, in any number of rows.
template <class T, int N>
class FloatWriter {
public:
    CONVOPS_DEVICE FloatWriter(const GemmParams& p, const GemmPhase&, int split, int channel)
        : result_(p.result), split_(split), store_(p.result.fusion, channel) {}

    CONVOPS_DEVICE void write(const Vector<float, N>& sums, const ResultOffsets& at) const {
        if (result_.split_step != 0) {
            store_global(
                static_cast<float*>(result_.values.data) + split_ * result_.split_step + at.values,
                sums);
        } else {
            store_.write(sums, result_.values.data, at.values, at.addend);
        }
    }

private:
    const GemmResult& result_;
    int split_;
    FusedStore<T, N> store_;
};

}  // namespace convops::gpu
