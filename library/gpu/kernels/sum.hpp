// Sums in a fixed order, with no atomics. A block is a table: each column is one sum, or one vector
// of them, and its rows share the terms.
#pragma once

#include "gpu/kernels/epilogue.hpp"
#include "gpu/params/sum.hpp"

namespace convops::gpu {

// Adds the rows of the block's table. Only the first row's threads get the totals.
template <int N>
CONVOPS_DEVICE void add_rows(Vector<float, N>& sums, int width) {
    constexpr int kFloat = sizeof(float);
    CONVOPS_UNROLL
    for (int i = 0; i < N; ++i) store_shared((i * kSumThreads + thread_index()) * kFloat, sums[i]);
    barrier();
    if (thread_index() >= width) return;
    for (int other = thread_index() + width; other < kSumThreads; other += width) {
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) {
            sums[i] += load_shared<float>((i * kSumThreads + other) * kFloat);
        }
    }
}

template <class T>
struct SumPartials {
    using Params = SumPartialsParams;
    static constexpr int kThreads = kSumThreads;

    CONVOPS_DEVICE static void run(const Params& p) {
        const int width = p.width.value();
        const auto [row, column] = p.width.split(thread_index());
        const int index = block_index() * width + column;
        const int split_k = index < p.loops.count ? p.split_k : 0;
        Vector<float, 1> sum{};
        for (int split = row; split < split_k; split += p.width.divide(kThreads)) {
            sum[0] += p.partials[int64_t{split} * p.loops.count + index];
        }
        add_rows(sum, width);
        if (row != 0 || split_k == 0) return;

        const Loops::Positions at = p.loops.positions(index);
        FusedStore<T, 1>(p.fusion, static_cast<int>(Loops::offset(at, p.channel_steps)))
            .write(sum, p.result, Loops::offset(at, p.result_steps),
                   Loops::offset(at, p.addend_steps));
    }
};

template <class T, int N>
struct SumPixels {
    using Params = SumPixelsParams;
    static constexpr int kThreads = kSumThreads;

    CONVOPS_DEVICE static void run(const Params& p) {
        const auto [slice, split] = p.split_k.split(block_index());
        const auto [row, column] = p.width.split(thread_index());
        const int channel = (slice * p.width.value() + column) * N;
        const int first = split * p.pixels_per_split;
        const int end = channel < p.channels ? std::min(first + p.pixels_per_split, p.pixels) : 0;
        Vector<float, N> sums{};
        for (int pixel = first + row; pixel < end; pixel += p.width.divide(kThreads)) {
            const Raster::Point at = p.raster.point(pixel);
            const auto terms = load_floats<N>(p.terms.at<T>(at.outer, channel, at.d, at.h, at.w));
            CONVOPS_UNROLL
            for (int i = 0; i < N; ++i) sums[i] += terms[i];
        }
        add_rows(sums, p.width.value());
        if (row == 0 && channel < p.channels) {
            store_global(p.partials + int64_t{split} * p.channels + channel, sums);
        }
    }
};

}  // namespace convops::gpu
