// One row of any pooling operation, with channels in the lanes. A tile is some vectors of one pixel
// or, where a pixel has few, of several pixels whose taps are alike.
#pragma once

#include "cpu/kernels/pool/gathered.hpp"
#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Writes `count` adjacent elements. All tiles share it for the less usual dtypes.
template <DType kDtype>
[[gnu::noinline]] void write_spilled(const Vec* values, void* data, int64_t offset, int64_t count) {
    constexpr int64_t kAheadElements = 256;
    auto* to = static_cast<typename Codec<kDtype>::Element*>(data) + offset;
    for (; count >= kLanes; count -= kLanes, to += kLanes) {
        __builtin_prefetch(to + kAheadElements, 1);
        __builtin_prefetch(to + kAheadElements + kLanes / 2, 1);
        Codec<kDtype>::write(*values++, to, kLanes);
    }
    if (count > 0) Codec<kDtype>::write(*values, to, count);
}

template <PoolOp kOp, DType kSource, int kPixels, int kVectors>
class PoolTile {
public:
    // From pixel `first` of the run, and from channel `c`. The last vector has `tail` channels.
    CONVOPS_INLINE PoolTile(const PoolArgs& args, const PoolRun& run, int32_t first, int64_t c,
                            int64_t tail)
        : args_(args), run_(run), first_(first), c_(c), tail_(tail) {}

    CONVOPS_INLINE void compute() const {
        Tile tile;
        const bool has_taps = args_.row_count > 0 && run_.tap_count > 0;
        for_each_vector([&](int p, int v) CONVOPS_ALWAYS {
            tile[p][v] = Gathered<kOp>::start();
            if (kOp == PoolOp::kMaxWithIndex && has_taps) {
                tile[p][v].winner = Ints{} + (args_.rows->index + run_.taps->index);
            }
        });
        for (const PoolTap& row : std::span(args_.rows, args_.row_count)) {
            for (const PoolTap& tap : std::span(run_.taps, run_.tap_count)) take(row, tap, tile);
        }
        const Vec reciprocal = splat(1 / (args_.row_divisor * run_.divisor));
        CONVOPS_UNROLL
        for (int p = 0; p < kPixels; ++p) {
            write(args_.result, args_.result_dtype, pixel(p) * args_.result_step,
                  [&](int v) CONVOPS_ALWAYS { return tile[p][v].result(reciprocal); });
            if constexpr (kOp == PoolOp::kMaxWithIndex) {
                const int32_t moved = has_taps ? shift(p) : 0;
                write(args_.result_indices, args_.index_dtype, pixel(p) * args_.index_step,
                      [&](int v) CONVOPS_ALWAYS { return as<Vec>(tile[p][v].winner + moved); });
            }
        }
    }

private:
    // A winner is the index that the run's first pixel would have.
    using Tile = Gathered<kOp>[kPixels][kVectors];

    template <class Visit>
    CONVOPS_INLINE static void for_each_vector(Visit visit) {
        CONVOPS_UNROLL
        for (int i = 0; i < kPixels * kVectors; ++i) visit(i / kVectors, i % kVectors);
    }

    CONVOPS_INLINE int64_t lanes(int v) const { return v == kVectors - 1 ? tail_ : kLanes; }
    CONVOPS_INLINE int32_t pixel(int p) const { return run_.first + (first_ + p) * args_.spacing; }
    CONVOPS_INLINE int32_t shift(int p) const { return (first_ + p) * run_.advance; }

    template <DType kDtype>
    CONVOPS_INLINE Vec read(const typename Codec<kDtype>::Element* from, int v) const {
        if (kMasksTails && v == kVectors - 1) {
            return read_channels<kDtype>(from + v * kLanes, tail_);
        }
        return Codec<kDtype>::read(from + v * kLanes, lanes(v));
    }

    CONVOPS_INLINE void take(const PoolTap& row, const PoolTap& tap, Tile& tile) const {
        constexpr bool kReadsIndices = kOp == PoolOp::kMaxGradient;
        const Vec weight = splat(row.weight * tap.weight);
        const int64_t step = run_.advance * args_.source_step;
        const int64_t offset = first_ * step + c_ + row.offset + tap.offset;
        const auto* values =
            static_cast<const typename Codec<kSource>::Element*>(args_.source) + offset;
        const float* indices = kReadsIndices ? args_.source_indices + offset : nullptr;
        CONVOPS_UNROLL
        for (int p = 0; p < kPixels; ++p) {
            // Hiding the pointers keeps GCC from working out every vector's address apart.
            values = opaque(values + (p > 0 ? step : 0));
            if (kReadsIndices) indices = opaque(indices + (p > 0 ? step : 0));
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                const Ints index = kReadsIndices ? as<Ints>(read<DType::kF32>(indices, v))
                                                 : Ints{} + (row.index + tap.index);
                tile[p][v].template take<true>(read<kSource>(values, v), index,
                                               Ints{} + (args_.first_index + pixel(p)), weight);
            }
        }
    }

    // One pixel, whose vector v is value(v).
    template <class Value>
    CONVOPS_INLINE void write(void* data, DType dtype, int64_t offset, Value value) const {
        Vec spilled[kVectors];
        if (dtype == DType::kF32) {
            float* to = static_cast<float*>(data) + offset + c_;
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                store_or_add(value(v), to + v * kLanes, lanes(v), false);
            }
            return;
        }
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) spilled[v] = value(v);
        const auto write_as = dtype == DType::kI64   ? write_spilled<DType::kI64>
                              : dtype == DType::kF16 ? write_spilled<DType::kF16>
                                                     : write_spilled<DType::kBF16>;
        write_as(spilled, data, offset + c_, (kVectors - 1) * kLanes + tail_);
    }

    const PoolArgs& args_;
    const PoolRun& run_;
    int32_t first_;
    int64_t c_;
    int64_t tail_;
};

template <int kMostVectors>
struct Interleaved {
    using Args = PoolArgs;
    static constexpr KernelShape kShape{.mr = 1, .nr = kMostVectors * kLanes};

    // Computes the run's pixels from `first` on, kPixels at a time. Returns the first that is left.
    template <PoolOp kOp, DType kSource, bool kRagged, int kPixels, int kVectors>
    [[gnu::noinline]] static int32_t tiles(const Args& args, PoolRun run, int32_t first,
                                           Range channels) {
        constexpr int64_t kWidth = int64_t{kVectors} * kLanes;
        for (; first + kPixels <= run.pixels; first += kPixels) {
            for (int64_t c = channels.begin; c < channels.end; c += kWidth) {
                const int64_t tail =
                    kRagged ? lanes_left(channels.end - c - (kWidth - kLanes)) : kLanes;
                PoolTile<kOp, kSource, kPixels, kVectors>(args, run, first, c, tail).compute();
            }
        }
        return first;
    }

    // Takes tiles of kVectors from channel c on while they fit, and leaves the rest to narrower
    // ones. A last, partial vector counts only if kRagged.
    template <PoolOp kOp, DType kSource, bool kRagged, int kVectors>
    static void pool_from(const Args& args, const PoolRun& run, int64_t c) {
        constexpr int64_t kWidth = int64_t{kVectors} * kLanes;
        const int64_t end = c + (args.channels - c + (kRagged ? kLanes - 1 : 0)) / kWidth * kWidth;
        if (end > c) {
            const Range channels{c, end < args.channels ? end : args.channels};
            int32_t done = 0;
            if constexpr (kVectors <= 2) {
                done = tiles<kOp, kSource, kRagged, 4 / kVectors, kVectors>(args, run, 0, channels);
            }
            if (done < run.pixels) {
                tiles<kOp, kSource, kRagged, 1, kVectors>(args, run, done, channels);
            }
        }
        if constexpr (kVectors > 1) {
            if (end < args.channels) pool_from<kOp, kSource, kRagged, kVectors / 2>(args, run, end);
        }
    }

    // Where masks are dear, a last whole vector overlaps the one before it.
    template <PoolOp kOp, DType kSource, int kVectors>
    static void pool_run(const Args& args, const PoolRun& run) {
        if constexpr (kMasksTails) {
            pool_from<kOp, kSource, true, kVectors>(args, run, 0);
        } else if (args.channels < kLanes) {
            pool_from<kOp, kSource, true, 1>(args, run, 0);
        } else {
            pool_from<kOp, kSource, false, kVectors>(args, run, 0);
            if (args.channels % kLanes == 0) return;
            pool_from<kOp, kSource, false, 1>(args, run, args.channels - kLanes);
        }
    }

    template <PoolOp kOp>
    static void row(const Args& args) {
        constexpr int kVectors = kOp == PoolOp::kMaxWithIndex ? kMostVectors / 2 : kMostVectors;
        with_float_dtype(args.source_dtype, [&]<DType kSource>() {
            if constexpr (kSource == DType::kF32 || reads_any_float(kOp)) {
                for (const PoolRun& run : std::span(args.runs, args.count)) {
                    pool_run<kOp, kSource, kVectors>(args, run);
                }
            } else {
                __builtin_trap();
            }
        });
    }

    static void run(const Args& args) { dispatch_pool<Interleaved>(args); }
};

}  // namespace convops::cpu::CONVOPS_ISA
