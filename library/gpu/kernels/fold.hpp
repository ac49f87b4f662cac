// Each element of x adds up the gradients of the positions that repeat it, in a fixed order, and
// takes the epilogue.
#pragma once

#include "gpu/kernels/epilogue.hpp"
#include "gpu/params/fold.hpp"

namespace convops::gpu {

template <class T, int N>
class Fold {
public:
    using Params = FoldParams;
    static constexpr int kThreads = kFoldThreads;

    CONVOPS_DEVICE static void run(const Params& p) {
        const auto [row, column] = p.width.split(thread_index());
        const int64_t rows = p.width.divide(kThreads);
        for (int64_t i = block_index() * rows + row; i < p.pixels; i += block_count() * rows) {
            const Raster::Point at = p.raster.point(static_cast<int>(i));
            CONVOPS_ROLLED
            for (int channel = column * N; channel < p.channels; channel += p.width.value() * N) {
                FusedStore<T, N>(p.fusion, channel)
                    .write(sum(p, at, channel), p.result.data,
                           p.result.offset(at.outer, channel, at.d, at.h, at.w),
                           p.addend.offset(at.outer, channel, at.d, at.h, at.w));
            }
        }
    }

private:
    // Calls visit(position), which counts from the start of the padding.
    template <class Visit>
    CONVOPS_DEVICE static void for_repeats(const Params& p, int a, int i, Visit visit) {
        const FoldedAxis& axis = p.axes[a];
        CONVOPS_ROLLED
        for (int j = axis.first(p.padding, i); j < axis.end; j = axis.next(p.padding, i, j)) {
            visit(j - axis.begin);
        }
    }

    CONVOPS_DEVICE static Vector<float, N> sum(const Params& p, const Raster::Point& at,
                                               int channel) {
        Vector<float, N> sums{};
        for_repeats(p, 0, at.d, [&](int d) {
            for_repeats(p, 1, at.h, [&](int h) {
                for_repeats(p, 2, at.w, [&](int w) {
                    const auto terms = load_floats<N>(p.sums.at<float>(at.outer, channel, d, h, w));
                    CONVOPS_UNROLL
                    for (int i = 0; i < N; ++i) sums[i] += terms[i];
                });
            });
        });
        return sums;
    }
};

}  // namespace convops::gpu
