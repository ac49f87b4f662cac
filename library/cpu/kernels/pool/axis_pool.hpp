// Sums and maxima along one axis, or a few. The lanes hold whatever lies inside them, and
// neighbouring results too where their windows are one position apart.
#pragma once

#include "core/base/compensated_sum.hpp"
#include "cpu/kernels/args/pool.hpp"
#include "cpu/kernels/pool/vector_tiles.hpp"

namespace convops::cpu::CONVOPS_ISA {

// The loops around Self::pool(args, tile, source offset, target offset, index).
template <class Self>
struct AxisLoops {
    template <class Tile>
    static void sweep(const AxisPoolArgs& given, Range elements) {
        const AxisPoolArgs args = given;  // a copy, which the stores cannot alias
        for (int64_t o = 0; o < args.outer.count; ++o) {
            int64_t source = o * args.outer.source_step;
            int64_t target = o * args.outer.target_step;
            int64_t index = o * args.outer.index_step + args.first_index;
            for (int64_t i = 0; i < args.inner.count; ++i) {
                int64_t first = elements.begin;
                do {
                    Self::pool(args, Tile{elements.end - first}, source + first, target + first,
                               index);
                    first += Tile::kElements;
                } while (first < elements.end);
                source += args.inner.source_step;
                target += args.inner.target_step;
                index += args.inner.index_step;
            }
        }
    }
};

// Every source dtype and reduction shares this.
template <class Tile>
[[gnu::noinline]] void write_rounded(Tile tile, const Vec* values, uint16_t* to, DType dtype) {
    with_dtype<DType::kF16, DType::kBF16>(dtype, [&]<DType kDtype>() CONVOPS_ALWAYS {
        if (tile.lanes() < kLanes) return tile.template write<kDtype>(values[0], to, 0);
        PairedWriter<Codec<kDtype>> writer;
        Tile::for_each_vector([&](int v)
                                  CONVOPS_ALWAYS { writer.write(values[v], to + tile.offset(v)); });
        writer.flush();
    });
}

template <bool kIsMax, DType kDtype, bool kIsLongSum = false>
struct AxisValues : AxisLoops<AxisValues<kIsMax, kDtype, kIsLongSum>> {
    using Element = typename Codec<kDtype>::Element;

    CONVOPS_INLINE static Vec combine(Vec first, Vec second) {
        return kIsMax ? max_with_nan(first, second) : first + second;
    }

    // Taps go two at a time, since one comparison finds a NaN in either.
    template <class Tile>
    CONVOPS_INLINE static void take_in(Tile tile, const Element* tap, int64_t step, int64_t taps,
                                       Vec (&values)[Tile::kCount]) {
        const auto read = [&](const Element* from, int v)
                              CONVOPS_ALWAYS { return tile.template read<kDtype>(from, v); };
        for (; taps > 1; taps -= 2) {
            const Element* next = opaque(tap + step);
            Tile::for_each_vector([&](int v) CONVOPS_ALWAYS {
                const Vec a = read(tap, v);
                const Vec b = read(next, v);
                const Vec pair = b > a ? b : a;
                values[v] = kIsMax ? unless_either_is_nan(pair > values[v] ? pair : values[v], a, b)
                                   : values[v] + (a + b);
            });
            tap = opaque(next + step);
        }
        if (taps == 0) return;
        Tile::for_each_vector([&](int v)
                                  CONVOPS_ALWAYS { values[v] = combine(values[v], read(tap, v)); });
    }

    // Of at least one tap.
    template <class Tile>
    CONVOPS_INLINE static void reduce(Tile tile, const Element* tap, int64_t step, int64_t taps,
                                      Vec (&values)[Tile::kCount]) {
        Tile::for_each_vector(
            [&](int v) CONVOPS_ALWAYS { values[v] = tile.template read<kDtype>(tap, v); });
        take_in(tile, opaque(tap + step), step, taps - 1, values);
    }

    template <class Tile>
    CONVOPS_INLINE static void add_in_parts(Tile tile, const Element* tap, int64_t step,
                                            int64_t taps, Vec (&sums)[Tile::kCount]) {
        constexpr int64_t kPartTaps = 31;
        Vec excess[Tile::kCount] = {};
        Tile::for_each_vector([&](int v) CONVOPS_ALWAYS { sums[v] = Vec{}; });
        for (; taps > 0; taps -= kPartTaps, tap += kPartTaps * step) {
            Vec part[Tile::kCount];
            reduce(tile, tap, step, taps < kPartTaps ? taps : kPartTaps, part);
            Tile::for_each_vector(
                [&](int v) CONVOPS_ALWAYS { add_compensated(sums[v], excess[v], part[v]); });
        }
    }

    template <class Tile>
    CONVOPS_INLINE static void pool(const AxisPoolArgs& args, Tile tile, int64_t source,
                                    int64_t target, int64_t) {
        Real* to = static_cast<Real*>(args.target) + target;
        const auto scale = static_cast<Real>(args.scale);
        Vec values[Tile::kCount];
        const Element* first = static_cast<const Element*>(args.source) + source;
        if constexpr (kIsLongSum) {
            add_in_parts(tile, first, args.taps.source_step, args.taps.count, values);
        } else {
            reduce(tile, first, args.taps.source_step, args.taps.count, values);
            for (const int64_t line : args.other_lines) {
                take_in(tile, first + line, args.taps.source_step, args.taps.count, values);
            }
        }
        if constexpr (!kIsLongSum && kRealDtype == DType::kF32) {
            if (args.target_dtype != kRealDtype) {
                Vec results[Tile::kCount];
                Tile::for_each_vector([&](int v) CONVOPS_ALWAYS {
                    results[v] = kIsMax ? values[v] : values[v] * scale;
                });
                return write_rounded(tile, results, static_cast<uint16_t*>(args.target) + target,
                                     args.target_dtype);
            }
        }
        if (args.accumulate) {
            Tile::for_each_vector(
                [&](int v) CONVOPS_ALWAYS { values[v] = combine(tile.read(to, v), values[v]); });
        }
        Tile::for_each_vector([&](int v) CONVOPS_ALWAYS {
            tile.write(kIsMax ? values[v] : values[v] * scale, to, v);
        });
        if (kIsMax || Tile::kCount > 1 || args.copies == 1) return;
        const Vec copy = permute(values[0] * scale, Ints{});
        for (int64_t i = 0; i < args.copies; i += kLanes) {
            store_or_add(copy, to + i, args.copies - i, false);
        }
    }
};

// A sum of one tap, as in most passes of a gradient, where little else may be done for each tile.
struct ScaledCopies : AxisLoops<ScaledCopies> {
    static bool takes(const AxisPoolArgs& args) {
        return args.taps.count == 1 && args.other_lines.empty() && args.copies == 1 &&
               !args.accumulate && !args.target_indices && args.source_dtype == kRealDtype &&
               args.target_dtype == kRealDtype && args.reduction == Reduction::kSum;
    }

    template <class Tile>
    CONVOPS_INLINE static void pool(const AxisPoolArgs& args, Tile tile, int64_t source,
                                    int64_t target, int64_t) {
        const Real* from = static_cast<const Real*>(args.source) + source;
        Real* to = static_cast<Real*>(args.target) + target;
        const Vec scale = splat(static_cast<Real>(args.scale));
        Tile::for_each_vector(
            [&](int v) CONVOPS_ALWAYS { tile.write(tile.read(from, v) * scale, to, v); });
    }
};

// The first of equal taps wins, and the last NaN.
template <DType kDtype, bool kReadsIndices>
struct AxisWinners : AxisLoops<AxisWinners<kDtype, kReadsIndices>> {
    template <class Tile>
    CONVOPS_INLINE static void pool(const AxisPoolArgs& args, Tile tile, int64_t source,
                                    int64_t target, int64_t index) {
        const auto value_at = [&](int64_t tap, int v) CONVOPS_ALWAYS {
            const auto* values = static_cast<const typename Codec<kDtype>::Element*>(args.source);
            return tile.template read<kDtype>(values + tap, v);
        };
        const auto index_at = [&](int64_t tap, int v) CONVOPS_ALWAYS {
            const auto* indices = static_cast<const Real*>(args.source_indices);
            return kReadsIndices ? as<Ints>(tile.read(indices + tap, v)) : Ints{};
        };
        Vec values[Tile::kCount];
        Ints winners[Tile::kCount];
        Tile::for_each_vector([&](int v) CONVOPS_ALWAYS {
            values[v] = value_at(source, v);
            winners[v] = index_at(source, v) + static_cast<int32_t>(index);
        });
        for (int64_t t = 1, tap = source; t < args.taps.count; ++t) {
            tap = opaque(tap + args.taps.source_step);
            index += args.taps.index_step;
            Tile::for_each_vector([&](int v) CONVOPS_ALWAYS {
                const Vec value = value_at(tap, v);
                const Ints wins = (value > values[v]) | is_nan(value);
                values[v] = wins ? value : values[v];
                winners[v] = wins ? index_at(tap, v) + static_cast<int32_t>(index) : winners[v];
            });
        }
        // A window that was empty along an earlier axis keeps its -1.
        Tile::for_each_vector([&](int v) CONVOPS_ALWAYS {
            tile.write(values[v], static_cast<Real*>(args.target) + target, v);
            const Vec winner = as<Vec>(winners[v] | (index_at(source, v) < 0));
            if (args.index_dtype == DType::kI64) {
                tile.template write<DType::kI64>(
                    winner, static_cast<int64_t*>(args.target_indices) + target, v);
            } else {
                tile.write(winner, static_cast<Real*>(args.target_indices) + target, v);
            }
        });
    }
};

template <int kMostVectors>
struct AxisPool {
    using Args = AxisPoolArgs;
    static constexpr KernelShape kShape{.mr = 1, .nr = int64_t{kMostVectors} * kLanes};

    static void run(const Args& args) {
        constexpr int kPairs = kMostVectors / 2;  // of a value and its index, or its excess
        if (ScaledCopies::takes(args)) {
            return sweep_vectors<kMostVectors, ScaledCopies>(args, args.count);
        }
        if (args.source_indices) {
            return sweep_vectors<kPairs, AxisWinners<kRealDtype, true>>(args, args.count);
        }
        with_float_dtype(args.source_dtype, [&]<DType kDtype>() {
            if (args.target_indices) {
                sweep_vectors<kPairs, AxisWinners<kDtype, false>>(args, args.count);
            } else if (args.reduction == Reduction::kMax) {
                sweep_vectors<kMostVectors, AxisValues<true, kDtype>>(args, args.count);
            } else if (args.taps.count > kMostPlainTerms) {
                sweep_vectors<kPairs, AxisValues<false, kDtype, true>>(args, args.count);
            } else {
                sweep_vectors<kMostVectors, AxisValues<false, kDtype>>(args, args.count);
            }
        });
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
