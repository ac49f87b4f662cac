// The gradient of max and average pooling. Each element gathers from the windows that cover it, so
// it is written once, with no atomics and no pass that clears the result.
#pragma once

#include "gpu/kernels/pool_thread.hpp"

namespace convops::gpu {

template <class T, PoolTile kTile>
class PoolBackward {
public:
    using Params = PoolParams;
    static constexpr int kThreads = kPoolThreads;
    static constexpr int kMinBlocks = 4 - (kTile.adjacent ? 0 : kBlocksGivenUp);

    CONVOPS_DEVICE static void run(const Params& p) {
        const Thread thread(p);
        const Readers planes = p.axes[0].spanning(thread.d);
        const Readers columns = p.axes[2].spanning(thread.w);
        CONVOPS_ROLLED
        for (int row = thread.first_row; row < thread.end_row; ++row) {
            const std::array<Readers, 3> readers = {planes, p.axes[1].spanning(row), columns};
            const bool is_uneven = kIsAverage && (p.scale == 0 || p.dilated);
            thread.finish(row, is_uneven ? gather<kIsAverage>(p, thread, row, readers)
                                         : gather<false>(p, thread, row, readers));
        }
    }

private:
    static constexpr bool kIsAverage = kTile.reduction == Reduction::kAverage;
    using Thread = PoolThread<T, kTile>;
    using Readers = PoolAxis::Readers;
    using Sums = Vector<float, Thread::kChannels>;

    // Only an uneven average looks at each window. A maximum's index says whether it is a hit.
    template <bool kUneven>
    CONVOPS_DEVICE static Sums gather(const Params& p, const Thread& thread, int row,
                                      const std::array<Readers, 3>& readers) {
        const int position = (thread.d * p.height + row) * p.columns.value() + thread.w;
        Sums sums{};
        CONVOPS_ROLLED
        for (int d = readers[0].begin; d < readers[0].end; ++d) {
            CONVOPS_ROLLED
            for (int h = readers[1].begin; h < readers[1].end; ++h) {
                const T* source = thread.source + p.source.offset(0, 0, d, h, readers[2].begin);
                CONVOPS_ROLLED
                for (int w = readers[2].begin; w < readers[2].end; ++w) {
                    const Sums gradient = widen(thread.load_source(source));
                    source = advance(source, p.tap_steps.column_bytes);
                    if constexpr (!kIsAverage) {
                        add_won(gradient, thread.template load<int64_t>(p.indices, d, h, w),
                                position, sums);
                    } else if constexpr (!kUneven) {
                        add_scaled(gradient, p.scale, sums);
                    } else if (p.axes[0].hits(d, thread.d) && p.axes[1].hits(h, row) &&
                               p.axes[2].hits(w, thread.w)) {
                        add_scaled(gradient, scale_of(p, d, h, w), sums);
                    }
                }
            }
        }
        return sums;
    }

    CONVOPS_DEVICE static float scale_of(const Params& p, int d, int h, int w) {
        if (p.scale != 0) return p.scale;
        return average_scale(p.axes[0].window(d).counted, p.axes[1].window(h).counted,
                             p.axes[2].window(w).counted);
    }

    CONVOPS_DEVICE static void add_scaled(const Sums& gradient, float scale, Sums& sums) {
        CONVOPS_UNROLL
        for (int i = 0; i < Thread::kChannels; ++i) sums[i] += scale * gradient[i];
    }

    CONVOPS_DEVICE static void add_won(const Sums& gradient,
                                       const Vector<int64_t, Thread::kChannels>& winners,
                                       int position, Sums& sums) {
        CONVOPS_UNROLL
        for (int i = 0; i < Thread::kChannels; ++i) {
            sums[i] += winners[i] == position ? gradient[i] : 0;
        }
    }
};

}  // namespace convops::gpu
